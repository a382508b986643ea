/* Sends a job's images to its client as they are finished, and then its warnings or its error. */
#ifndef HSSRECON_SERVER_MRD_COURIER_H
#define HSSRECON_SERVER_MRD_COURIER_H

#include "hssrecon/jobs.h"
#include "server/mrd/outlet.h"

/* Start from a zeroed struct. The members are private. */
struct hss_courier {
    struct hss_jobs *jobs;
    hss_job_id job;
    struct hss_outlet *outlet;
    pthread_t thread;
    bool started;
    atomic_bool recalled;

    int fd;
    struct hss_mrd_reader *reader;
    size_t images_sent;
};

/* Works on its own thread, since clients may read while they still write. */
bool hss_courier_start(struct hss_courier *courier, struct hss_jobs *jobs, hss_job_id job,
                       struct hss_outlet *outlet, struct hss_error *error);
/* Makes it stop soon, and say no more about the job. */
void hss_courier_recall(struct hss_courier *courier);
/* Waits until it is recalled, or the job has ended, or the client is gone. */
void hss_courier_join(struct hss_courier *courier);

#endif
