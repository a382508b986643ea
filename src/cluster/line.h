/* A holder's calls to the owner of its plane, which may be this node. */
#ifndef HSSRECON_CLUSTER_LINE_H
#define HSSRECON_CLUSTER_LINE_H

#include "cluster/node.h"

/* The members are private. One thread at a time. */
struct hss_line {
    struct hss_node *node;
    const struct hss_message *delivery;
    struct hss_ticket ticket;
    uint64_t claim, link;
    double answered_at, extended_at;
    uint8_t *buffer;
    struct hss_message answer;
};

/* `delivery` brought the ticket, and must outlive the line, whose calls put off its redelivery.
 * Close the line whatever the outcome. */
bool hss_line_open(struct hss_line *line, struct hss_node *node, struct hss_ticket ticket,
                   const struct hss_message *delivery, struct hss_error *error);
void hss_line_close(struct hss_line *line);

/* These outlast a restart of the broker, and give HSS_VERDICT_SILENT only when the owner has been
 * out of reach for long, or this node is stopping. Where the owner's answer is damaged they set
 * `error` and give HSS_VERDICT_GO. */
enum hss_verdict hss_line_claim(struct hss_line *line, struct hss_order *order,
                                struct hss_error *error);
/* `plane` has the order's sizes. */
enum hss_verdict hss_line_read(struct hss_line *line, struct hss_plane *plane,
                               struct hss_error *error);
enum hss_verdict hss_line_progress(struct hss_line *line, const char *stage, double fraction);
enum hss_verdict hss_line_write(struct hss_line *line, const struct hss_kspace *kspace);
enum hss_verdict hss_line_finish(struct hss_line *line, const struct hss_outcome *outcome);

/* Gives the plane back unsolved, if the owner can be reached at the first try. */
void hss_line_release(struct hss_line *line, const char *stage);

/* The plane itself if this node owns it, else NULL. It must then be finished or released. */
struct hss_plane *hss_line_borrow(struct hss_line *line);

#endif
