/* Accepts connections, and keeps their number within bounds. Each has a thread. */
#include "hssrecon/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "hssrecon/log.h"
#include "server/mrd/conversation.h"
#include "server/mrd/peers.h"

/* Clients past the limit that are told so in good order, while their input is drained. */
#define MOST_REFUSALS 16
/* A client whose machine has vanished is noticed in about a minute, even while it only waits. */
#define KEEPALIVE_SECONDS 15
#define KEEPALIVE_PROBES 3
/* Out of descriptors, accept would otherwise spin. */
#define ACCEPT_PAUSE_MICROSECONDS 100000

struct connection {
    TAILQ_ENTRY(connection) link;
    struct hss_listener *listener;
    struct hss_mrd_client client;
};

struct hss_listener {
    int socket, stop_event;
    struct hss_peers peers;
    size_t most_connections;
    double idle_seconds;
    struct hss_jobs *jobs;
    pthread_t acceptor;
    bool accepting;

    pthread_mutex_t lock;
    pthread_cond_t left;
    TAILQ_HEAD(, connection) connections; /* oldest first */
};

static void *serve(void *argument)
{
    struct connection *connection = argument;
    struct hss_listener *listener = connection->listener;
    pthread_setname_np(pthread_self(), "mrd-receive");
    hss_mrd_converse(&connection->client, listener->jobs);

    pthread_mutex_lock(&listener->lock);
    TAILQ_REMOVE(&listener->connections, connection, link);
    close(connection->client.outlet.socket);
    free(connection);
    pthread_cond_signal(&listener->left);
    pthread_mutex_unlock(&listener->lock);
    return NULL;
}

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

static void tune_socket(int socket, double idle_seconds)
{
    struct timeval idle = {.tv_sec = (time_t)idle_seconds};
    idle.tv_usec = (suseconds_t)((idle_seconds - (double)idle.tv_sec) * 1e6);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &idle, sizeof idle);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &idle, sizeof idle);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
}

/* At the limit, the oldest connection that has brought no scan gives way, so that idle ones cannot
 * lock a scanner out. Failing that, sets the newcomer's refusal. Returns whether it gets a thread.
 * Called with the lock. */
static bool make_room(struct hss_listener *listener, struct hss_error *refusal)
{
    size_t served = 0, refused = 0;
    struct connection *idle = NULL;
    for (struct connection *other = TAILQ_FIRST(&listener->connections); other;
         other = TAILQ_NEXT(other, link)) {
        if (other->client.outlet.dismissed)
            continue;
        bool is_refused = other->client.refusal.code != HSS_OK;
        refused += is_refused;
        served += !is_refused;
        if (!idle && !is_refused && !other->client.has_job)
            idle = other;
    }
    if (served < listener->most_connections)
        return true;
    struct hss_error full;
    hss_error_set(&full, HSS_UNAVAILABLE, "all %zu connections (mrd-connections) are in use",
                  listener->most_connections);
    if (idle)
        hss_outlet_dismiss(&idle->client.outlet, &full);
    else
        *refusal = full;
    return idle || refused < MOST_REFUSALS;
}

static bool start_serving(struct connection *connection)
{
    struct hss_listener *listener = connection->listener;
    struct hss_error *refusal = &connection->client.refusal;
    pthread_t thread;
    pthread_mutex_lock(&listener->lock);
    bool started = make_room(listener, refusal);
    if (started && pthread_create(&thread, NULL, serve, connection) != 0)
        started = hss_fail(refusal, HSS_UNAVAILABLE, "cannot start a thread for the connection");
    if (started) {
        pthread_detach(thread);
        TAILQ_INSERT_TAIL(&listener->connections, connection, link);
    }
    pthread_mutex_unlock(&listener->lock);
    return started;
}

static void welcome(struct hss_listener *listener, int socket, const struct sockaddr_storage *peer)
{
    struct hss_error error;
    struct connection *connection = hss_alloc(1, sizeof *connection, &error);
    if (!connection) {
        close(socket);
        return;
    }
    connection->listener = listener;
    struct hss_mrd_client *client = &connection->client;
    client->outlet = (struct hss_outlet){.socket = socket, .lock = PTHREAD_MUTEX_INITIALIZER};
    client->idle_seconds = listener->idle_seconds;
    getnameinfo((const struct sockaddr *)peer, sizeof *peer, client->address,
                sizeof client->address, NULL, 0, NI_NUMERICHOST);
    tune_socket(socket, listener->idle_seconds);

    if (!hss_peers_allow(&listener->peers, peer))
        hss_error_set(&client->refusal, HSS_UNAVAILABLE, "this address is not in mrd-allow");
    else if (start_serving(connection))
        return;
    hss_log(HSS_LOG_WARNING, "MRD client %s: %s", client->address, client->refusal.message);
    hss_outlet_dismiss(&client->outlet, &client->refusal);
    close(socket);
    free(connection);
}

static void *accept_clients(void *argument)
{
    struct hss_listener *listener = argument;
    pthread_setname_np(pthread_self(), "mrd-accept");
    struct pollfd events[] = {{.fd = listener->stop_event, .events = POLLIN},
                              {.fd = listener->socket, .events = POLLIN}};
    while (poll(events, HSS_COUNT(events), -1) < 0 || !events[0].revents) {
        struct sockaddr_storage peer = {0};
        socklen_t size = sizeof peer;
        int socket = accept4(listener->socket, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC);
        if (socket >= 0)
            welcome(listener, socket, &peer);
        else if (errno != EAGAIN && errno != ECONNABORTED)
            usleep(ACCEPT_PAUSE_MICROSECONDS);
    }
    return NULL;
}

static bool check_exposure(const struct hss_listener *listener, struct hss_error *error)
{
    struct sockaddr_storage own = {0};
    socklen_t size = sizeof own;
    if (getsockname(listener->socket, (struct sockaddr *)&own, &size) != 0)
        return hss_fail_errno(error, "cannot use the MRD socket");
    if (listener->peers.count == 0 && !hss_peers_allow(&listener->peers, &own))
        return hss_fail(error, HSS_BAD_OPTION,
                        "the MRD protocol has no login, so mrd-listen off loopback needs a list "
                        "of allowed peers in mrd-allow");
    return true;
}

static bool start_accepting(struct hss_listener *listener, struct hss_error *error)
{
    listener->stop_event = eventfd(0, EFD_CLOEXEC);
    if (listener->stop_event < 0 || fcntl(listener->socket, F_SETFL, O_NONBLOCK) != 0)
        return hss_fail_errno(error, "cannot set up the MRD listener");
    if (pthread_create(&listener->acceptor, NULL, accept_clients, listener) != 0)
        return hss_fail(error, HSS_OUT_OF_MEMORY, "cannot start the MRD listener's thread");
    listener->accepting = true;
    return true;
}

struct hss_listener *hss_listener_start(const struct hss_listener_settings *settings,
                                        struct hss_jobs *jobs, struct hss_error *error)
{
    struct hss_listener *listener = hss_alloc(1, sizeof *listener, error);
    if (!listener) {
        close(settings->socket);
        return NULL;
    }
    *listener = (struct hss_listener){.socket = settings->socket,
                                      .stop_event = -1,
                                      .most_connections = settings->most_connections,
                                      .idle_seconds = settings->idle_seconds,
                                      .jobs = jobs,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .left = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&listener->connections);
    if (hss_peers_parse(&listener->peers, settings->allowed_peers, error) &&
        check_exposure(listener, error) && start_accepting(listener, error))
        return listener;
    hss_listener_stop(listener);
    return NULL;
}

void hss_listener_stop(struct hss_listener *listener)
{
    if (!listener)
        return;
    if (listener->accepting) {
        eventfd_write(listener->stop_event, 1);
        pthread_join(listener->acceptor, NULL);
    }
    close(listener->socket);
    if (listener->stop_event >= 0)
        close(listener->stop_event);

    pthread_mutex_lock(&listener->lock);
    for (struct connection *connection = TAILQ_FIRST(&listener->connections); connection;
         connection = TAILQ_NEXT(connection, link))
        hss_outlet_dismiss(&connection->client.outlet,
                           &(struct hss_error){HSS_UNAVAILABLE, "the daemon is stopping"});
    while (!TAILQ_EMPTY(&listener->connections))
        pthread_cond_wait(&listener->left, &listener->lock);
    pthread_mutex_unlock(&listener->lock);

    pthread_cond_destroy(&listener->left);
    pthread_mutex_destroy(&listener->lock);
    hss_peers_free(&listener->peers);
    free(listener);
}
