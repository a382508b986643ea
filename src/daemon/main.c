/* hssrecond's whole life: read the settings, start each part, wait, and stop them again. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "config.h"
#include "daemon/settings.h"
#include "daemon/signals.h"
#include "daemon/sockets.h"
#include "hssrecon/activity.h"
#include "hssrecon/cluster.h"
#include "hssrecon/listener.h"
#include "hssrecon/server.h"

#define EXIT_USAGE 2
#define UNWATCHED_SECONDS 3600.0

struct daemon {
    struct hss_socket_name address;
    struct hss_server *server;
    struct hss_jobs *jobs;
    struct hss_pool *pool;
    struct hss_cluster *cluster;
    struct hss_listener *listener;
};

static bool check(const struct hss_configuration *settings, struct hss_error *error)
{
    if (!*settings->state_dir)
        return hss_fail(error, HSS_BAD_OPTION, "say where to keep jobs, with --state-dir DIR");
    return settings->workers > 0 || *settings->nats ||
           hss_fail(error, HSS_BAD_OPTION, "with no workers, only a cluster (--nats) can run jobs");
}

static void prepare_process(void)
{
    umask(0077);
    /* The usual soft limit of 1024 is for programs that call select(). */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    hss_signals_hold();
}

static bool create_server(struct daemon *daemon, const struct hss_configuration *settings,
                          struct hss_error *error)
{
    struct hss_server_settings server = {
        .socket = hss_socket_inherit_or_listen(settings->listen, error),
        .token_file = settings->token_file,
        .certificate_file = settings->tls_certificate,
        .key_file = settings->tls_key,
        .allowed_hosts = settings->allowed_hosts,
        .most_connections = settings->http_connections,
        .idle_seconds = (unsigned)settings->http_idle_timeout,
    };
    if (server.socket < 0)
        return false;
    daemon->address = hss_socket_name(server.socket);
    return (daemon->server = hss_server_create(&server, error)) != NULL;
}

static bool open_jobs(struct daemon *daemon, const struct hss_configuration *settings,
                      struct hss_error *error)
{
    struct hss_jobs_settings jobs = {
        .directory = settings->state_dir,
        .memory_budget = settings->memory_budget,
        .max_upload = settings->max_upload,
        .max_queue = settings->max_queue,
        .min_free_disk = settings->min_free_disk,
        .retention = settings->retention,
    };
    daemon->jobs = hss_jobs_open(&jobs, error);
    hss_signals_mark_crashes(daemon->jobs);
    return daemon->jobs != NULL;
}

static bool join_cluster(struct daemon *daemon, const struct hss_configuration *settings,
                         struct hss_error *error)
{
    struct hss_cluster_settings cluster = {
        .url = settings->nats,
        .name = settings->node_name,
        .user = settings->nats_user,
        .password = settings->nats_password,
        .token = settings->nats_token,
        .credentials_file = settings->nats_credentials,
        .ca_file = settings->nats_ca,
        .certificate_file = settings->nats_certificate,
        .key_file = settings->nats_key,
        .memory_budget = settings->memory_budget,
    };
    return (daemon->cluster = hss_cluster_start(&cluster, daemon->pool, error)) != NULL;
}

static bool start_listener(struct daemon *daemon, const struct hss_configuration *settings,
                           struct hss_error *error)
{
    struct hss_listener_settings listener = {
        .socket = hss_socket_listen(settings->mrd_listen, error),
        .allowed_peers = settings->mrd_allow,
        .most_connections = settings->mrd_connections,
        .idle_seconds = (double)settings->mrd_idle_timeout,
    };
    if (listener.socket < 0)
        return false;
    struct hss_socket_name address = hss_socket_name(listener.socket);
    if (!(daemon->listener = hss_listener_start(&listener, daemon->jobs, error)))
        return false;
    hss_log(HSS_LOG_INFO, "taking the MRD protocol on %s", address.text);
    return true;
}

static bool start(struct daemon *daemon, const struct hss_configuration *settings,
                  struct hss_error *error)
{
    if (!create_server(daemon, settings, error) || !open_jobs(daemon, settings, error) ||
        !(daemon->pool = hss_pool_create(settings->workers, error)) ||
        (*settings->nats && !join_cluster(daemon, settings, error)) ||
        !hss_jobs_start(daemon->jobs, daemon->pool,
                        daemon->cluster ? hss_cluster_solver(daemon->cluster) : NULL, error) ||
        (*settings->mrd_listen && !start_listener(daemon, settings, error)) ||
        !hss_server_start(daemon->server, daemon->jobs, daemon->cluster, error))
        return false;
    hss_log(HSS_LOG_INFO, "hssrecond %s with %zu workers is serving %s://%s", PACKAGE_VERSION,
            (size_t)settings->workers, *settings->tls_certificate ? "https" : "http",
            daemon->address.text);
    return true;
}

/* The figures need the locks of the queue, the store and the pool, so a deadlock shows here. */
static void report_to_systemd(const struct daemon *daemon)
{
    struct hss_statistics figures;
    struct hss_error error;
    if (hss_jobs_statistics(daemon->jobs, &figures, &error))
        sd_notifyf(false, "WATCHDOG=1\nSTATUS=%zu jobs running, %zu queued",
                   (size_t)figures.jobs[HSS_STATE_RUNNING], (size_t)figures.jobs[HSS_STATE_QUEUED]);
    else
        hss_log(HSS_LOG_ERROR, "%s", error.message);
}

static void serve(const struct daemon *daemon)
{
    uint64_t watchdog_microseconds;
    double interval = sd_watchdog_enabled(false, &watchdog_microseconds) > 0
                          ? (double)watchdog_microseconds / 3e6
                          : UNWATCHED_SECONDS;
    sd_notify(false, "READY=1");
    for (int number; (number = hss_signals_take(interval)) != SIGTERM && number != SIGINT;) {
        struct hss_error error;
        if (number != SIGHUP)
            report_to_systemd(daemon);
        else if (hss_server_reload(daemon->server, &error))
            hss_log(HSS_LOG_INFO, "the tokens were read again");
        else
            hss_log(HSS_LOG_ERROR, "the old tokens stay: %s", error.message);
    }
    sd_notify(false, "STOPPING=1");
    hss_log(HSS_LOG_INFO, "stopping; running jobs go back to the queue");
}

static void stop(struct daemon *daemon)
{
    hss_jobs_stop(daemon->jobs);
    hss_server_stop(daemon->server);
    hss_listener_stop(daemon->listener);
    hss_cluster_stop(daemon->cluster);
    hss_pool_destroy(daemon->pool);
    hss_signals_mark_crashes(NULL);
    hss_jobs_close(daemon->jobs);
}

static int run(const struct hss_configuration *settings)
{
    struct daemon daemon = {0};
    struct hss_error error;
    hss_log_set_level(hss_log_level_named(settings->log_level));
    prepare_process();
    bool ok = check(settings, &error) && start(&daemon, settings, &error);
    if (ok)
        serve(&daemon);
    else
        hss_log(HSS_LOG_ERROR, "%s", error.message);
    stop(&daemon);
    return ok ? EXIT_SUCCESS : error.code == HSS_BAD_OPTION ? EXIT_USAGE : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct hss_configuration settings;
    enum hss_command command;
    struct hss_error error;
    if (!hss_configuration_from_arguments(&settings, &command, argc, argv, &error)) {
        hss_log(HSS_LOG_ERROR, "%s", error.message);
        return EXIT_USAGE;
    }
    switch (command) {
    case HSS_COMMAND_SERVE:
        return run(&settings);
    case HSS_COMMAND_PRINT_CONFIGURATION:
        hss_configuration_print(&settings, stdout);
        break;
    case HSS_COMMAND_HELP:
        hss_configuration_help(stdout);
        break;
    case HSS_COMMAND_VERSION:
        puts("hssrecond " PACKAGE_VERSION);
        break;
    }
    return EXIT_SUCCESS;
}
