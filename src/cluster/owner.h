/* The planes that this node's jobs are waiting for, and its answers to the nodes that solve them.
 * Nothing here touches the network. */
#ifndef HSSRECON_CLUSTER_OWNER_H
#define HSSRECON_CLUSTER_OWNER_H

#include "cluster/protocol.h"

/* A plane is failed once this many of its holders have vanished. */
#define HSS_MOST_LOST_HOLDERS 5

struct hss_owner;
struct hss_offer;

/* A claim lapses when its holder has been silent for `claim_seconds`. */
struct hss_owner *hss_owner_create(double claim_seconds, struct hss_error *error);
/* Every offer must have ended. */
void hss_owner_destroy(struct hss_owner *owner);

/* `plane` is the owner's to read and fill in until the offer has ended. */
struct hss_offer *hss_offer_begin(struct hss_owner *owner, uint64_t number, struct hss_plane *plane,
                                  const struct hss_recon_settings *settings,
                                  struct hss_error *error);

struct hss_offer_news {
    const char *stage; /* lasts as long as the owner */
    double fraction;
    bool held;     /* by a node that has been heard from lately */
    bool any_held; /* of all the owner's planes */
    bool finished;
};

/* Waits up to `seconds` for the plane to be finished. A holder that falls silent while this node
 * is not `linked` to the broker is not counted as lost. */
struct hss_offer_news hss_offer_wait(struct hss_offer *offer, bool linked, double seconds);

/* Frees the offer. If it was finished, returns true and sets `outcome`. */
bool hss_offer_end(struct hss_offer *offer, struct hss_outcome *outcome);

/* Answers any bytes at all, in at most `room` bytes, which must hold a verdict and an order.
 * Returns the length of the answer. */
size_t hss_owner_answer(struct hss_owner *owner, const uint8_t *call, size_t length,
                        uint8_t *answer, size_t room);

/* Lets a holder on this node solve the plane where it lies, with no reads or writes. NULL if the
 * claim does not hold. The offer cannot end until that holder finishes or releases it. */
struct hss_plane *hss_owner_lend(struct hss_owner *owner, uint64_t number, uint64_t claim);

/* Planes that other nodes have solved for this one. */
uint64_t hss_owner_planes_sent(struct hss_owner *owner);

#endif
