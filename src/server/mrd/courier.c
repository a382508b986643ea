#include "server/mrd/courier.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hssrecon/file.h"
#include "hssrecon/results.h"

/* A new image or the job's end cuts the wait short. */
#define CLIENT_CHECK_SECONDS 0.5

static bool open_results(struct hss_courier *courier, struct hss_error *error)
{
    char directory[PATH_MAX], path[PATH_MAX];
    if (!hss_jobs_result_directory(courier->jobs, courier->job, directory, error) ||
        !hss_path_join(path, directory, hss_view_file_name(HSS_VIEW_MAGNITUDE), error))
        return false;
    courier->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (courier->fd < 0)
        return hss_fail_errno(error, "cannot open the images");
    courier->reader = hss_mrd_reader_create(courier->fd, 0, error);
    return courier->reader != NULL;
}

static bool send_images(struct hss_courier *courier, size_t images_done, struct hss_error *error)
{
    if (courier->images_sent >= images_done)
        return true;
    if (!courier->reader && !open_results(courier, error))
        return false;
    struct stat file;
    if (fstat(courier->fd, &file) != 0)
        return hss_fail_errno(error, "cannot read the images");
    while (courier->images_sent < images_done) {
        struct hss_mrd_message message;
        enum hss_mrd_step step =
            hss_mrd_reader_next(courier->reader, (uint64_t)file.st_size, &message, error);
        if (step == HSS_MRD_END)
            return hss_fail(error, HSS_IO, "the file of images ends too soon");
        if (step == HSS_MRD_FAILED)
            return false;
        if (message.id != HSS_MRD_IMAGE)
            continue;
        if (!hss_outlet_forward(courier->outlet, courier->fd, &message, error))
            return false;
        courier->images_sent++;
    }
    return true;
}

static bool send_warnings(struct hss_courier *courier, struct hss_error *error)
{
    json_t *job = hss_jobs_describe(courier->jobs, courier->job, error);
    if (!job)
        return false;
    const json_t *warnings = json_object_get(job, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        hss_outlet_warn(courier->outlet, "%s", json_string_value(json_array_get(warnings, i)));
    json_decref(job);
    return true;
}

static bool follow_job(struct hss_courier *courier, struct hss_error *error)
{
    while (!courier->recalled && hss_outlet_is_open(courier->outlet)) {
        struct hss_job_status status;
        if (!hss_jobs_wait(courier->jobs, courier->job, courier->images_sent, CLIENT_CHECK_SECONDS,
                           &status, error))
            return false;
        if (status.state == HSS_STATE_FAILED || status.state == HSS_STATE_CANCELLED) {
            *error = status.error;
            return false;
        }
        if (!send_images(courier, status.images_done, error))
            return false;
        if (status.state == HSS_STATE_DONE)
            return send_warnings(courier, error);
    }
    return true;
}

static void *run_courier(void *argument)
{
    struct hss_courier *courier = argument;
    pthread_setname_np(pthread_self(), "mrd-send");
    struct hss_error error;
    if (!follow_job(courier, &error) && !courier->recalled)
        hss_outlet_error(courier->outlet, &error, hss_job_name(courier->job).text);
    hss_mrd_reader_free(courier->reader);
    if (courier->fd >= 0)
        close(courier->fd);
    return NULL;
}

bool hss_courier_start(struct hss_courier *courier, struct hss_jobs *jobs, hss_job_id job,
                       struct hss_outlet *outlet, struct hss_error *error)
{
    *courier = (struct hss_courier){.jobs = jobs, .job = job, .outlet = outlet, .fd = -1};
    if (pthread_create(&courier->thread, NULL, run_courier, courier) != 0)
        return hss_fail(error, HSS_UNAVAILABLE, "cannot start a thread for the connection");
    courier->started = true;
    return true;
}

void hss_courier_recall(struct hss_courier *courier)
{
    courier->recalled = true;
}

void hss_courier_join(struct hss_courier *courier)
{
    if (courier->started)
        pthread_join(courier->thread, NULL);
    courier->started = false;
}
