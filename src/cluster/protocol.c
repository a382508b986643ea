#include "cluster/protocol.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/options.h"

/* MRD counts coils, samples and lines in 16 bits. */
#define LONGEST_SIDE UINT16_MAX

static bool copy_exactly(void *target, size_t size, const void *bytes, size_t length)
{
    if (length == size)
        memcpy(target, bytes, size);
    return length == size;
}

bool hss_ticket_read(struct hss_ticket *ticket, const void *bytes, size_t length)
{
    return copy_exactly(ticket, sizeof *ticket, bytes, length);
}

static bool is_side(uint64_t side)
{
    return side >= 1 && side <= LONGEST_SIDE;
}

static bool is_sound(const struct hss_order *order)
{
    bool has_reference = order->reference_rows > 0 || order->reference_columns > 0;
    if (has_reference && !(is_side(order->reference_rows) && is_side(order->reference_columns)))
        return false;
    return is_side(order->coils) && is_side(order->rows) && is_side(order->columns) &&
           isfinite(order->noise_variance) && order->noise_variance >= 0;
}

bool hss_order_read(struct hss_order *order, const void *bytes, size_t length,
                    struct hss_error *error)
{
    if (!copy_exactly(order, sizeof *order, bytes, length) || !is_sound(order))
        return hss_fail(error, HSS_MALFORMED, "the description of a plane is damaged");
    return hss_settings_check(&order->settings, error);
}

bool hss_stage_read(struct hss_stage *stage, const void *bytes, size_t length)
{
    if (!copy_exactly(stage, sizeof *stage, bytes, length))
        return false;
    hss_text_tidy(stage->name, sizeof stage->name);
    return stage->fraction >= 0 && stage->fraction <= 1;
}

bool hss_outcome_read(struct hss_outcome *outcome, const void *bytes, size_t length)
{
    if (!copy_exactly(outcome, sizeof *outcome, bytes, length))
        return false;
    hss_text_tidy(outcome->node, sizeof outcome->node);
    hss_text_tidy(outcome->error.message, sizeof outcome->error.message);
    const struct hss_plane_report *report = &outcome->report;
    return (unsigned)outcome->error.code < HSS_CODE_COUNT &&
           (unsigned)report->method < HSS_METHOD_COUNT &&
           (unsigned)report->groups < HSS_GROUPS_COUNT &&
           report->learning.count <= HSS_CURVE_POINTS &&
           report->validation.count <= HSS_CURVE_POINTS;
}

void hss_text_tidy(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (unsigned char *c = (unsigned char *)text; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
}

uint64_t hss_unique_number(void)
{
    uint64_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}
