/* Shares planes among daemons through a NATS JetStream broker. The node that acknowledged a job
 * keeps it; only its planes travel, and they hold no patient details. */
#ifndef HSSRECON_CLUSTER_H
#define HSSRECON_CLUSTER_H

#include <jansson.h>

#include "hssrecon/pipeline.h"

/* NULL or empty for what is not used. The strings need only outlive hss_cluster_start. */
struct hss_cluster_settings {
    const char *url;  /* nats://HOST:PORT or tls://HOST:PORT; may hold a password: never log it */
    const char *name; /* for people, and need not be unique; the host name if there is none */

    const char *user, *password;
    const char *token;
    const char *credentials_file; /* a JWT and its seed, as nsc writes them */

    /* Any of these makes TLS a requirement. */
    const char *ca_file, *certificate_file, *key_file;

    size_t memory_budget; /* bytes, for the planes that this node takes from the queue */
};

struct hss_cluster;

/* Fails on bad settings, but not because the broker is away: the node joins once it can. The
 * pool's workers, if it has any, take planes from every node. The pool must outlive the cluster. */
struct hss_cluster *hss_cluster_start(const struct hss_cluster_settings *settings,
                                      struct hss_pool *pool, struct hss_error *error);
/* Hands unfinished planes back to the queue and frees the cluster, which may be NULL. Every call
 * of the solver must have returned. */
void hss_cluster_stop(struct hss_cluster *cluster);

/* For hss_pipeline. It belongs to the cluster. Its width changes as nodes come and go. */
const struct hss_plane_solver *hss_cluster_solver(struct hss_cluster *cluster);

/* The link to the broker and the nodes heard from lately, this one first. It never waits for the
 * network and holds no credentials. The caller owns the object; NULL if memory ran out.
 *
 *   {"connected": true, "error": null or why not,
 *    "nodes": [{"name": "mri-1", "id": "…", "version": "0.1.0", "self": true,
 *               "compatible": true, "workers": 8, "busy": 3, "planes_solved": 120,
 *               "planes_sent": 64, "bytes_sent": 1e6, "bytes_received": 1e6}]}
 */
json_t *hss_cluster_status(struct hss_cluster *cluster);

#endif
