/* The scan's collection of frames, and its messages about them. */
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "scan/scan.h"

#define MOST_WARNINGS 32

int hss_key_compare(const uint16_t *a, const uint16_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return HSS_ORDER(a[i], b[i]);
    return 0;
}

enum hss_counter hss_key_counter(enum hss_key key)
{
    static const enum hss_counter counters[HSS_KEY_COUNT] = {
        HSS_COUNTER_COUNT, HSS_SET, HSS_REPETITION, HSS_PHASE, HSS_CONTRAST, HSS_SLICE};
    return counters[key];
}

/* A frame starts with its key, so either can stand for the other. */
static int compare_keys(const void *a, const void *b)
{
    return hss_key_compare(a, b, HSS_KEY_COUNT);
}

struct hss_frame *hss_frame_find(const struct hss_scan *scan, const uint16_t key[HSS_KEY_COUNT])
{
    struct hss_frame **found = tfind(key, &scan->frames_by_key, compare_keys);
    return found ? *found : NULL;
}

struct hss_frame *hss_frame_get(struct hss_scan *scan, const uint16_t key[HSS_KEY_COUNT],
                                struct hss_error *error)
{
    struct hss_frame *frame = hss_frame_find(scan, key);
    if (frame)
        return frame;
    if (scan->frame_count == HSS_MOST_FRAMES) {
        hss_error_set(error, HSS_TOO_LARGE, "the scan has more than %zu images", HSS_MOST_FRAMES);
        return NULL;
    }
    struct hss_frame **frames =
        hss_grow(scan->frames, &scan->frame_capacity, scan->frame_count + 1, sizeof *frames, error);
    if (!frames)
        return NULL;
    scan->frames = frames;
    frame = hss_alloc(1, sizeof *frame, error);
    if (!frame)
        return NULL;
    memcpy(frame->key, key, sizeof frame->key);
    frame->encoding = &scan->header->encodings[key[HSS_KEY_ENCODING]];
    if (!tsearch(frame, &scan->frames_by_key, compare_keys)) {
        hss_error_set(error, HSS_OUT_OF_MEMORY, "cannot index the scan");
        free(frame);
        return NULL;
    }
    scan->index_bytes += sizeof *frame;
    return frames[scan->frame_count++] = frame;
}

static void free_frame(void *node)
{
    struct hss_frame *frame = node;
    free(frame->lines);
    free(frame->is_live);
    free(frame->donors);
    free(frame);
}

void hss_frames_free(struct hss_scan *scan)
{
    tdestroy(scan->frames_by_key, free_frame);
    free(scan->frames);
    free(scan->noise.lines);
}

void hss_frame_blame(const struct hss_frame *frame, struct hss_error *error)
{
    const char *joint = ": ";
    for (enum hss_key key = 0; key < HSS_KEY_COUNT; key++) {
        if (frame->key[key] == 0 && key != HSS_KEY_SLICE)
            continue;
        const char *name =
            key == HSS_KEY_ENCODING ? "encoding space" : hss_counter_name(hss_key_counter(key));
        hss_error_set(error, error->code, "%s %u%s%s", name, frame->key[key], joint,
                      error->message);
        joint = ", ";
    }
}

void hss_scan_warn(struct hss_scan *scan, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *warning = json_vsprintf(format, arguments);
    va_end(arguments);
    size_t count = json_array_size(scan->warnings);
    bool is_new = count < MOST_WARNINGS;
    for (size_t i = 0; is_new && i < count; i++)
        is_new = !json_equal(warning, json_array_get(scan->warnings, i));
    if (is_new)
        json_array_append(scan->warnings, warning);
    json_decref(warning);
}
