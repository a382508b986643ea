/* What nodes say to each other.
 *
 * The queue holds only a ticket for each plane. The plane stays in the memory of its owner, the
 * node that has the job, and the node that draws the ticket calls the owner:
 *
 *     claim, read..., progress..., write..., finish (or release)
 *
 * Nodes of one dialect share a queue and never meet the others' messages, so these structs travel
 * as they are in memory. They have one layout on every 64-bit little-endian machine.
 */
#ifndef HSSRECON_CLUSTER_PROTOCOL_H
#define HSSRECON_CLUSTER_PROTOCOL_H

#include "config.h"
#include "hssrecon/recon.h"

/* Releases may differ in their images, and one job's slices must not. Raise the last number with
 * any change to the structs here, or to those that they hold. */
#define HSS_DIALECT PACKAGE_VERSION "-1"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == 8,
               "the messages between nodes are 64-bit and little-endian");

#define HSS_NAME_SIZE 64
#define HSS_STAGE_SIZE 48

/* A node that holds a plane calls its owner this often. */
#define HSS_PROGRESS_SECONDS 0.2
/* JetStream redelivers the ticket of a node that has been silent for this long. */
#define HSS_REDELIVERY_SECONDS 4.0

struct hss_ticket {
    uint64_t owner; /* random for each run of a daemon */
    uint64_t plane;
};

enum hss_verb {
    HSS_VERB_CLAIM,    /* answered with struct hss_order */
    HSS_VERB_READ,     /* answered with a chunk of acquired samples */
    HSS_VERB_PROGRESS, /* brings struct hss_stage */
    HSS_VERB_WRITE,    /* brings a chunk of estimated samples */
    HSS_VERB_FINISH,   /* brings struct hss_outcome */
    HSS_VERB_RELEASE,  /* brings struct hss_stage, which says why */
};

/* Opens every call. Any call may be repeated. */
struct hss_call {
    uint64_t verb;
    uint64_t plane;
    uint64_t claim; /* random; tells a plane's holders apart */
    /* For a read. */
    uint64_t first;     /* position */
    uint64_t reference; /* whether it is of the reference lines */
};

/* Opens every answer, as a uint64_t. */
enum hss_verdict {
    HSS_VERDICT_GO,
    HSS_VERDICT_TAKEN,  /* another node has the plane: leave the ticket alone */
    HSS_VERDICT_GONE,   /* finished or cancelled: the ticket is spent */
    HSS_VERDICT_SILENT, /* never sent: there was no sound answer */
};

struct hss_order {
    uint64_t coils, rows, columns;
    uint64_t reference_rows, reference_columns; /* zero without reference lines */
    uint64_t alone; /* nodes have died with this plane, so it must take no others down */
    double noise_variance;
    struct hss_recon_settings settings;
};

struct hss_stage {
    double fraction;
    char name[HSS_STAGE_SIZE];
};

struct hss_outcome {
    struct hss_error error; /* HSS_OK if the plane was solved */
    struct hss_plane_report report;
    char node[HSS_NAME_SIZE];
};

/* Each copies a message into its struct if it has the right size and every field is in range. */
bool hss_ticket_read(struct hss_ticket *ticket, const void *bytes, size_t length);
bool hss_order_read(struct hss_order *order, const void *bytes, size_t length,
                    struct hss_error *error);
bool hss_stage_read(struct hss_stage *stage, const void *bytes, size_t length);
bool hss_outcome_read(struct hss_outcome *outcome, const void *bytes, size_t length);

/* Makes text from another machine safe to show: terminated, and printable ASCII. */
void hss_text_tidy(char *text, size_t size);

/* From the kernel's generator. */
uint64_t hss_unique_number(void);

#endif
