#include "cluster/roster.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/routine.h"
#include "hssrecon/clock.h"
#include "hssrecon/log.h"
#include "hssrecon/memory.h"

#define BEACON_SECONDS 0.5
#define FORGET_SECONDS 4.0
#define MOST_NODES 1024
#define MOST_WORKERS 65536

/* Beacons are JSON, so that every release can read every other's name and version. */
struct beacon {
    char id[17], name[HSS_NAME_SIZE], version[32], dialect[40];
    json_int_t workers, busy, planes_solved, planes_sent, bytes_sent, bytes_received;
    double heard_at;
};

struct hss_roster {
    struct hss_node *node;
    struct hss_routine listener;
    double announce_at;

    pthread_mutex_t lock;
    size_t count;
    struct beacon others[MOST_NODES];
};

static struct beacon own_beacon(struct hss_node *node)
{
    struct hss_traffic traffic = hss_broker_traffic(node->broker);
    struct beacon beacon = {.version = PACKAGE_VERSION,
                            .dialect = HSS_DIALECT,
                            .workers = (json_int_t)hss_pool_workers(node->pool),
                            .busy = (json_int_t)hss_pool_busy(node->pool),
                            .planes_solved = (json_int_t)node->planes_solved,
                            .planes_sent = (json_int_t)hss_owner_planes_sent(node->owner),
                            .bytes_sent = (json_int_t)traffic.sent,
                            .bytes_received = (json_int_t)traffic.received};
    snprintf(beacon.id, sizeof beacon.id, "%016" PRIx64, node->id);
    memcpy(beacon.name, node->name, sizeof beacon.name);
    return beacon;
}

static bool is_compatible(const struct beacon *beacon)
{
    return strcmp(beacon->dialect, HSS_DIALECT) == 0;
}

static json_t *beacon_to_json(const struct beacon *beacon)
{
    return json_pack("{ss ss ss ss sI sI sI sI sI sI}", "id", beacon->id, "name", beacon->name,
                     "version", beacon->version, "dialect", beacon->dialect, "workers",
                     beacon->workers, "busy", beacon->busy, "planes_solved", beacon->planes_solved,
                     "planes_sent", beacon->planes_sent, "bytes_sent", beacon->bytes_sent,
                     "bytes_received", beacon->bytes_received);
}

static bool read_text(const json_t *object, const char *key, char *text, size_t size)
{
    const char *value = json_string_value(json_object_get(object, key));
    snprintf(text, size, "%s", value ? value : "");
    hss_text_tidy(text, size);
    return *text != '\0';
}

static json_int_t read_count(const json_t *object, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(object, key));
    return count > 0 ? count : 0;
}

static bool read_beacon(const struct hss_message *message, struct beacon *beacon)
{
    json_t *object = json_loadb((const char *)message->bytes, message->length, 0, NULL);
    *beacon = (struct beacon){.workers = read_count(object, "workers"),
                              .busy = read_count(object, "busy"),
                              .planes_solved = read_count(object, "planes_solved"),
                              .planes_sent = read_count(object, "planes_sent"),
                              .bytes_sent = read_count(object, "bytes_sent"),
                              .bytes_received = read_count(object, "bytes_received"),
                              .heard_at = hss_clock_steady()};
    bool sound = read_text(object, "id", beacon->id, sizeof beacon->id) &&
                 read_text(object, "name", beacon->name, sizeof beacon->name) &&
                 read_text(object, "version", beacon->version, sizeof beacon->version) &&
                 read_text(object, "dialect", beacon->dialect, sizeof beacon->dialect) &&
                 beacon->workers <= MOST_WORKERS;
    json_decref(object);
    return sound;
}

static void announce(struct hss_roster *roster)
{
    struct beacon beacon = own_beacon(roster->node);
    json_t *object = beacon_to_json(&beacon);
    char *text = json_dumps(object, JSON_COMPACT);
    if (text)
        hss_broker_announce(roster->node->broker, text);
    free(text);
    json_decref(object);
    roster->announce_at = hss_clock_steady() + BEACON_SECONDS;
}

static void log_arrival(const struct beacon *beacon)
{
    if (is_compatible(beacon))
        hss_log(HSS_LOG_INFO, "node %s joined with %lld workers", beacon->name, beacon->workers);
    else
        hss_log(HSS_LOG_WARNING,
                "node %s is refused: its version %s (dialect %s) is incompatible with this "
                "node's %s (dialect %s)",
                beacon->name, beacon->version, beacon->dialect, PACKAGE_VERSION, HSS_DIALECT);
}

/* Returns whether the node is new. Called with the lock. */
static bool enter(struct hss_roster *roster, const struct beacon *beacon)
{
    size_t i = 0;
    while (i < roster->count && strcmp(roster->others[i].id, beacon->id) != 0)
        i++;
    if (i == MOST_NODES)
        return false;
    roster->others[i] = *beacon;
    if (i < roster->count)
        return false;
    roster->count++;
    log_arrival(beacon);
    return true;
}

/* Called with the lock. */
static void forget_silent(struct hss_roster *roster)
{
    double oldest = hss_clock_steady() - FORGET_SECONDS;
    size_t kept = 0;
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->others[i].heard_at < oldest)
            hss_log(HSS_LOG_INFO, "node %s is no longer heard", roster->others[i].name);
        else if (kept++ < i)
            roster->others[kept - 1] = roster->others[i];
    }
    roster->count = kept;
}

static double exchange_beacons(void *context)
{
    struct hss_roster *roster = context;
    if (hss_clock_steady() >= roster->announce_at)
        announce(roster);
    struct hss_message message = {0};
    struct beacon beacon;
    bool heard = hss_broker_receive(roster->node->broker, HSS_CHANNEL_BEACONS, &message) &&
                 read_beacon(&message, &beacon);
    hss_message_free(&message);

    pthread_mutex_lock(&roster->lock);
    /* A newcomer is answered at once, so that its first job is spread from the start. */
    if (heard && enter(roster, &beacon))
        roster->announce_at = 0;
    forget_silent(roster);
    pthread_mutex_unlock(&roster->lock);
    return 0;
}

struct hss_roster *hss_roster_start(struct hss_node *node, struct hss_error *error)
{
    struct hss_roster *roster = hss_alloc(1, sizeof *roster, error);
    if (!roster)
        return NULL;
    roster->node = node;
    pthread_mutex_init(&roster->lock, NULL);
    if (hss_routine_start(&roster->listener, "nats-roster", exchange_beacons, roster, error))
        return roster;
    hss_roster_stop(roster);
    return NULL;
}

void hss_roster_stop(struct hss_roster *roster)
{
    if (!roster)
        return;
    hss_routine_stop(&roster->listener);
    pthread_mutex_destroy(&roster->lock);
    free(roster);
}

size_t hss_roster_workers(struct hss_roster *roster)
{
    size_t workers = hss_pool_workers(roster->node->pool);
    pthread_mutex_lock(&roster->lock);
    for (size_t i = 0; i < roster->count; i++)
        if (is_compatible(&roster->others[i]))
            workers += (size_t)roster->others[i].workers;
    pthread_mutex_unlock(&roster->lock);
    return workers;
}

static void describe_node(json_t *nodes, const struct beacon *beacon, bool self)
{
    json_t *object = beacon_to_json(beacon);
    json_object_del(object, "dialect");
    json_object_set_new(object, "self", json_boolean(self));
    json_object_set_new(object, "compatible", json_boolean(is_compatible(beacon)));
    json_array_append_new(nodes, object);
}

json_t *hss_roster_describe(struct hss_roster *roster)
{
    json_t *nodes = json_array();
    struct beacon self = own_beacon(roster->node);
    describe_node(nodes, &self, true);
    pthread_mutex_lock(&roster->lock);
    for (size_t i = 0; i < roster->count; i++)
        describe_node(nodes, &roster->others[i], false);
    pthread_mutex_unlock(&roster->lock);
    return nodes;
}
