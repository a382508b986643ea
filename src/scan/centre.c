/* Where the centre of k-space lies among the step counters. The header says, but some converters
 * get it wrong under partial Fourier, so it is held against idx.user[] and the signal. */
#include <math.h>
#include <stdlib.h>

#include "scan/plan.h"

/* A peak contradicts the header if it is this far away, and this much stronger. */
#define PLAIN_DISTANCE 3
#define PLAIN_RATIO 6
/* Of the matrix. Partial Fourier leaves out an eighth or more. */
#define FULL_SPAN 0.9

/* What the lines say about one step. */
struct evidence {
    double *energy; /* of the strongest line at each counter up to `last`; 0 if there is none */
    size_t first, last, occupied, peak;
    size_t user;
    bool users_agree;
};

const struct hss_limit *hss_step_limit(const struct hss_encoding *encoding, size_t step)
{
    const struct hss_limit *limit = &encoding->limits[HSS_STEP_1 + step];
    return limit->present && limit->maximum > limit->minimum ? limit : NULL;
}

static size_t distance(size_t a, size_t b)
{
    return a > b ? a - b : b - a;
}

static size_t header_centre(const struct hss_encoding *encoding, size_t step)
{
    const struct hss_limit *limit = hss_step_limit(encoding, step);
    size_t size = encoding->encoded.matrix[1 + step];
    if (!limit)
        return size / 2;
    /* Limits that fill the matrix fit it in one way only. Writers leave the centre unset, or round
     * it the other way. */
    size_t middle = limit->minimum + size / 2;
    if (limit->maximum - limit->minimum + 1 == size &&
        (!limit->has_center || limit->center == 0 || distance(limit->center, middle) == 1))
        return middle;
    return limit->has_center ? limit->center : size / 2;
}

static bool gather(struct hss_frame *const *frames, size_t count, size_t step,
                   struct evidence *evidence, struct hss_error *error)
{
    *evidence = (struct evidence){
        .first = SIZE_MAX,
        .user = frames[0]->lines->user_centre[step],
        .users_agree = true,
    };
    for (size_t f = 0; f < count; f++) {
        for (size_t i = 0; i < frames[f]->image_lines; i++) {
            const struct hss_line *line = &frames[f]->lines[i];
            evidence->first = hss_size_min(evidence->first, line->step[step]);
            evidence->last = hss_size_max(evidence->last, line->step[step]);
            evidence->users_agree &= line->user_centre[step] == evidence->user;
        }
    }
    double *energy = evidence->energy = hss_alloc(evidence->last + 1, sizeof *energy, error);
    if (!energy)
        return false;
    for (size_t f = 0; f < count; f++) {
        for (size_t i = 0; i < frames[f]->image_lines; i++) {
            const struct hss_line *line = &frames[f]->lines[i];
            if (line->energy > energy[line->step[step]])
                energy[line->step[step]] = line->energy;
        }
    }
    for (size_t counter = 0; counter <= evidence->last; counter++) {
        evidence->occupied += energy[counter] > 0;
        if (energy[counter] > energy[evidence->peak])
            evidence->peak = counter;
    }
    return true;
}

/* Of the nearest acquired counter on either side. */
static double energy_beside(const struct evidence *evidence, size_t counter)
{
    double below = 0, above = 0;
    for (size_t i = hss_size_min(counter, evidence->last + 1); below == 0 && i > 0; i--)
        below = evidence->energy[i - 1];
    for (size_t i = counter + 1; above == 0 && i <= evidence->last; i++)
        above = evidence->energy[i];
    return fmax(below, above);
}

static bool peak_contradicts(const struct evidence *evidence, size_t centre)
{
    double at_centre = centre <= evidence->last ? evidence->energy[centre] : 0;
    at_centre = fmax(at_centre, energy_beside(evidence, centre));
    /* A spike is no echo: the lines beside it are weak. */
    return distance(evidence->peak, centre) >= PLAIN_DISTANCE &&
           evidence->energy[evidence->peak] > PLAIN_RATIO * at_centre &&
           energy_beside(evidence, evidence->peak) > at_centre;
}

static bool check_centre(const struct evidence *evidence, size_t step, size_t size, size_t centre,
                         struct hss_error *error)
{
    /* Lines that span the matrix fit it in one way only, wherever their signal lies. */
    bool fits = evidence->first + size / 2 >= centre && evidence->last + size / 2 < centre + size;
    if (evidence->occupied == 0 ||
        (fits && (double)(evidence->last - evidence->first + 1) >= FULL_SPAN * (double)size))
        return true;
    if (evidence->users_agree && evidence->user != 0 && evidence->user != centre &&
        distance(evidence->peak, evidence->user) <= distance(evidence->peak, centre))
        return hss_fail(error, HSS_AMBIGUOUS,
                        "the header puts the centre of k-space at step %zu = %zu, but "
                        "idx.user[%zu] puts it at %zu; choose with centre=user or centre=header",
                        step + 1, centre, step + 5, evidence->user);
    if (peak_contradicts(evidence, centre))
        return hss_fail(error, HSS_AMBIGUOUS,
                        "the header puts the centre of k-space at step %zu = %zu, but the signal "
                        "peaks at %zu; choose with centre=peak or centre=header",
                        step + 1, centre, evidence->peak);
    return true;
}

static bool choose_centre(const struct evidence *evidence, enum hss_centre choice, size_t step,
                          size_t size, size_t *centre, struct hss_error *error)
{
    if (choice == HSS_CENTRE_CHECK)
        return check_centre(evidence, step, size, *centre, error);
    if (choice == HSS_CENTRE_USER && (!evidence->users_agree || (step == 0 && !evidence->user)))
        return hss_fail(error, HSS_BAD_OPTION,
                        "centre=user needs one centre in idx.user[%zu] of every line", step + 5);
    if (choice == HSS_CENTRE_USER && evidence->user != 0)
        *centre = evidence->user;
    if (choice == HSS_CENTRE_PEAK && evidence->occupied > 0 && evidence->occupied != size)
        *centre = evidence->peak;
    else if (choice == HSS_CENTRE_PEAK && evidence->occupied == size)
        *centre = evidence->first + size / 2;
    return true;
}

bool hss_centre_find(const struct hss_scan *scan, struct hss_frame *const *frames, size_t count,
                     size_t centre[2], struct hss_error *error)
{
    const struct hss_encoding *encoding = frames[0]->encoding;
    bool ok = true;
    for (size_t step = 0; ok && step < 2; step++) {
        struct evidence evidence;
        centre[step] = header_centre(encoding, step);
        ok = gather(frames, count, step, &evidence, error) &&
             (evidence.first == evidence.last ||
              choose_centre(&evidence, scan->options->centre, step,
                            encoding->encoded.matrix[1 + step], &centre[step], error));
        free(evidence.energy);
    }
    return ok;
}
