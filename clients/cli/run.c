#include "interrupt.h"
#include "local.h"

struct export_task {
    const struct hss_format *format;
    struct hss_export request;
};

static bool write_export(void *context, int fd, struct hss_error *error)
{
    const struct export_task *task = context;
    return task->format->write(&task->request, fd, error);
}

static bool save_images(const struct local *local, const char *path, struct hss_error *error)
{
    const struct invocation *call = local->call;
    struct export_task task = {
        .format = hss_format_of(path, error),
        .request = {.directory = local->results,
                    .view = call->view,
                    .image = call->image,
                    .stop = interrupt_flag()},
    };
    if (!task.format || !output_write(path, write_export, &task, error))
        return false;
    invocation_announce(call, path,
                        (size_t)json_integer_value(json_object_get(call->report, "images")));
    return true;
}

/* The images exist nowhere else, so a format that refuses them does not stop the others. */
static bool save_outputs(const struct local *local, struct hss_error *error)
{
    bool ok = true;
    for (size_t i = 0; i < local->call->output_count; i++) {
        struct hss_error later;
        if (ok)
            ok = save_images(local, local->call->outputs[i], error);
        else if (interrupt_check(&later) && !save_images(local, local->call->outputs[i], &later))
            terminal_line(stderr, "hssrecon: %s", later.message);
    }
    return ok;
}

static void print_scores(const json_t *metrics)
{
    double psnr, ssim, nmse;
    if (json_unpack((json_t *)metrics, "{s:F, s:F, s:F}", "psnr", &psnr, "ssim", &ssim, "nmse",
                    &nmse) == 0)
        printf("PSNR %.2f dB, SSIM %.4f, NMSE %.5f\n", psnr, ssim, nmse);
}

bool command_run(struct invocation *call, struct hss_error *error)
{
    if (!invocation_check_outputs(call, error))
        return false;
    call->report = json_pack("{s:o*}", "options", hss_options_to_json(&call->options));
    struct local local;
    bool ok = local_open(&local, call, error) && local_load(&local, call->operands[0], error) &&
              local_reconstruct(&local, &call->options, call->report, error);
    progress_clear(&local.bar);
    terminal_warnings(call->report);
    ok = ok && save_outputs(&local, error);
    local_close(&local);
    if (ok && !call->json)
        print_scores(json_object_get(call->report, "metrics"));
    return ok;
}
