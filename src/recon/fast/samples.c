#include "recon/fast/samples.h"

#include <math.h>
#include <stdlib.h>

#include "hssrecon/memory.h"
#include "num/linalg.h"

/* Virtual coils are dropped while they hold less than a share of the signal. It starts from the
 * first of these above the least coils, and doubles with every second coil. */
#define DROPPED_SHARE 5e-4F
#define MOST_DROPPED_SHARE 1e-2F
#define LEAST_COILS ((size_t)8)
/* Keeps noise-free simulations within single precision; the largest sample is about one. */
#define LEAST_POWER 1e-12F
#define EDGE_DEPTH 3
#define RINGS 256
#define CHUNK ((size_t)2048)

struct gathering {
    struct hss_samples *samples;
    const struct hss_kspace *kspace;
    float complex *physical; /* [physical coil][count] */
    float *peaks;            /* [physical coil] */
};

static void gather_coil(void *context, size_t coil, size_t lane)
{
    (void)lane;
    const struct gathering *job = context;
    const struct hss_samples *samples = job->samples;
    const float complex *from =
        job->kspace->values + coil * job->kspace->rows * job->kspace->columns;
    float complex *to = job->physical + coil * samples->count;
    float peak = 0;
    for (size_t i = 0; i < samples->count; i++) {
        to[i] = from[samples->positions[i]];
        float size = fabsf(crealf(to[i])) + fabsf(cimagf(to[i]));
        peak = size > peak && !samples->held_out[i] ? size : peak;
    }
    job->peaks[coil] = peak;
}

static void scale_coil(void *context, size_t coil, size_t lane)
{
    (void)lane;
    const struct gathering *job = context;
    float complex *values = job->physical + coil * job->samples->count;
    float scale = job->samples->scale;
    for (size_t i = 0; i < job->samples->count; i++)
        values[i] *= scale;
}

static void mix_chunk(void *context, size_t chunk, size_t lane)
{
    (void)lane;
    const struct gathering *job = context;
    const struct hss_samples *samples = job->samples;
    size_t first = chunk * CHUNK, physical = job->kspace->coils;
    hss_matrix_multiply(
        samples->coils, hss_size_min(CHUNK, samples->count - first), physical,
        (struct hss_factor){samples->mixing, physical, HSS_MATRIX_AS_IS},
        (struct hss_factor){job->physical + first, samples->count, HSS_MATRIX_AS_IS}, 0,
        samples->values + first, samples->count);
}

/* Gives each visible sample its ring, counted out to the grid's corner, and the others -1. */
static void label_rings(const struct gathering *job, int16_t *rings, size_t population[RINGS])
{
    const struct hss_samples *samples = job->samples;
    size_t rows = job->kspace->rows, columns = job->kspace->columns;
    for (size_t i = 0; i < samples->count; i++) {
        size_t row = samples->positions[i] / columns, column = samples->positions[i] % columns;
        float down = 2 * (float)row / (float)rows - 1,
              across = 2 * (float)column / (float)columns - 1;
        size_t ring = (size_t)((RINGS - 1) * sqrtf((down * down + across * across) / 2));
        rings[i] = samples->held_out[i] ? -1 : (int16_t)ring;
        population[ring] += !samples->held_out[i];
    }
}

/* The ring that `share` of the visible samples lie within. */
static int ring_at(const size_t population[RINGS], double share)
{
    size_t total = 0, within = 0;
    for (int ring = 0; ring < RINGS; ring++)
        total += population[ring];
    int ring = 0;
    while (ring < RINGS - 1 && (double)(within += population[ring]) <= share * (double)total)
        ring++;
    return ring;
}

/* Diagonalises the coils' covariance over a band of rings, as hss_matrix_eigen does. */
static bool principal_coils(const struct gathering *job, const int16_t *rings, int first, int last,
                            float complex *vectors, float *powers, struct hss_error *error)
{
    size_t coils = job->kspace->coils, count = job->samples->count, members = 0, taken = 0;
    for (size_t i = 0; i < count; i++)
        members += rings[i] >= first && rings[i] <= last;
    size_t step = members / (4 * CHUNK) + 1; /* some thousands settle a covariance */
    float complex *chosen =
        hss_alloc_uncleared((members / step + 1) * coils, sizeof *chosen, error);
    if (!chosen)
        return false;
    size_t pitch = members / step + 1;
    for (size_t i = 0, member = 0; i < count; i++) {
        if (rings[i] < first || rings[i] > last || member++ % step != 0)
            continue;
        for (size_t coil = 0; coil < coils; coil++)
            chosen[coil * pitch + taken] = job->physical[coil * count + i];
        taken++;
    }
    hss_matrix_multiply(coils, coils, taken, (struct hss_factor){chosen, pitch, HSS_MATRIX_AS_IS},
                        (struct hss_factor){chosen, pitch, HSS_MATRIX_ADJOINT}, 0, vectors, coils);
    free(chosen);
    if (!hss_matrix_eigen(vectors, coils, powers, error))
        return false;
    for (size_t coil = 0; coil < coils; coil++)
        powers[coil] /= (float)hss_size_max(taken, 1);
    return true;
}

/* Dead coils, and coils that copy others, have no power of their own. */
static size_t live_coils(const float *powers, size_t coils)
{
    while (coils > 1 && !(powers[coils - 1] > 1e-6F * powers[0]))
        coils--;
    return coils;
}

/* The more coils remain, the less one of them adds to unaliasing. */
static float spare_share(size_t coils)
{
    return fminf(DROPPED_SHARE * exp2f((float)(coils - LEAST_COILS - 1) / 2), MOST_DROPPED_SHARE);
}

static size_t coils_to_keep(const float *powers, size_t coils)
{
    coils = live_coils(powers, coils);
    float noise = powers[coils - 1], signal = 0, dropped = 0;
    for (size_t coil = 0; coil < coils; coil++)
        signal += powers[coil] - noise;
    /* The weakest coil may be all signal, which only many coils make unlikely. */
    while (coils > LEAST_COILS &&
           (dropped += powers[coils - 1] - noise) < spare_share(coils) * signal)
        coils--;
    return hss_size_min(coils, HSS_FAST_MOST_COILS);
}

static bool choose_virtual_coils(const struct gathering *job, struct hss_error *error)
{
    struct hss_samples *samples = job->samples;
    size_t coils = job->kspace->coils, population[RINGS] = {0};
    int16_t *rings = hss_alloc(samples->count, sizeof *rings, error);
    float *powers = hss_alloc(coils, sizeof *powers, error);
    bool ok = false;
    if (!rings || !powers)
        goto out;
    label_rings(job, rings, population);

    /* The very corners are left out, since scanners filter them. */
    if (!principal_coils(job, rings, ring_at(population, 0.8F), ring_at(population, 0.95F),
                         samples->mixing, powers, error))
        goto out;
    size_t live = live_coils(powers, coils);
    samples->outer_power = fmaxf((powers[live / 2] + powers[(live - 1) / 2]) / 2, LEAST_POWER);

    /* The centre would drown the rest, and it is the rest that has to be estimated. */
    if (!principal_coils(job, rings, ring_at(population, 0.05), RINGS, samples->mixing, powers,
                         error))
        goto out;
    samples->coils = coils_to_keep(powers, coils);
    ok = true;
out:
    free(powers);
    free(rings);
    return ok;
}

static float edge_ratio(const struct hss_samples *samples, size_t stride, size_t length)
{
    double power = 0;
    size_t count = 0;
    for (size_t i = 0; i < samples->count; i++) {
        size_t place = samples->positions[i] / stride % length;
        if (samples->held_out[i] || (place >= EDGE_DEPTH && place + EDGE_DEPTH < length))
            continue;
        for (size_t coil = 0; coil < samples->coils; coil++, count++)
            power += hss_power(samples->values[coil * samples->count + i]);
    }
    return count > 0 ? (float)(power / (double)count) / samples->outer_power : 1;
}

static bool list_positions(struct hss_samples *samples, const struct hss_kspace *kspace,
                           const uint8_t *held_out, struct hss_error *error)
{
    size_t positions = kspace->rows * kspace->columns;
    for (size_t i = 0; i < positions; i++)
        samples->count += kspace->mask[i] == HSS_SAMPLE_ACQUIRED;
    samples->positions = hss_alloc(samples->count, sizeof *samples->positions, error);
    samples->held_out = hss_alloc(samples->count, sizeof *samples->held_out, error);
    if (!samples->positions || !samples->held_out)
        return false;
    for (size_t i = 0, next = 0; i < positions; i++) {
        if (kspace->mask[i] != HSS_SAMPLE_ACQUIRED)
            continue;
        samples->positions[next] = (uint32_t)i;
        samples->held_out[next++] = held_out[i];
    }
    return true;
}

bool hss_samples_gather(struct hss_samples *samples, const struct hss_kspace *kspace,
                        const uint8_t *held_out, struct hss_error *error)
{
    *samples = (struct hss_samples){0};
    struct gathering job = {.samples = samples, .kspace = kspace};
    size_t coils = kspace->coils;
    bool ok = false;
    if (!list_positions(samples, kspace, held_out, error))
        goto out;
    job.physical = hss_alloc_uncleared(coils * samples->count, sizeof *job.physical, error);
    job.peaks = hss_alloc(coils, sizeof *job.peaks, error);
    samples->mixing = hss_alloc(coils * coils, sizeof *samples->mixing, error);
    if (!job.physical || !job.peaks || !samples->mixing)
        goto out;

    hss_parallel(coils, gather_coil, &job);
    float peak = 1e-37F;
    for (size_t coil = 0; coil < coils; coil++)
        peak = fmaxf(peak, job.peaks[coil]);
    samples->scale = 1 / peak;
    hss_parallel(coils, scale_coil, &job);

    if (!choose_virtual_coils(&job, error))
        goto out;
    samples->values =
        hss_alloc_uncleared(samples->coils * samples->count, sizeof *samples->values, error);
    if (!samples->values)
        goto out;
    hss_parallel((samples->count + CHUNK - 1) / CHUNK, mix_chunk, &job);
    samples->row_edge_ratio = edge_ratio(samples, kspace->columns, kspace->rows);
    samples->column_edge_ratio = edge_ratio(samples, 1, kspace->columns);
    ok = true;
out:
    free(job.peaks);
    free(job.physical);
    if (!ok)
        hss_samples_free(samples);
    return ok;
}

void hss_samples_free(struct hss_samples *samples)
{
    free(samples->mixing);
    free(samples->values);
    free(samples->held_out);
    free(samples->positions);
    *samples = (struct hss_samples){0};
}

bool hss_samples_block(const struct hss_samples *samples, const struct hss_kspace *source,
                       struct hss_kspace *block, struct hss_error *error)
{
    size_t rows = hss_size_min(source->rows, HSS_FAST_BLOCK);
    size_t columns = hss_size_min(source->columns, HSS_FAST_BLOCK);
    if (!hss_kspace_alloc(block, samples->coils, rows, columns, error))
        return false;
    size_t top = source->rows / 2 - rows / 2, left = source->columns / 2 - columns / 2;
    for (size_t row = 0; row < rows; row++) {
        size_t from = (top + row) * source->columns + left;
        for (size_t column = 0; column < columns; column++)
            block->mask[row * columns + column] = source->mask[from + column] == HSS_SAMPLE_ACQUIRED
                                                      ? HSS_SAMPLE_ACQUIRED
                                                      : HSS_SAMPLE_MISSING;
        struct hss_factor mixing = {samples->mixing, source->coils, HSS_MATRIX_AS_IS};
        struct hss_factor line = {source->values + from, source->rows * source->columns,
                                  HSS_MATRIX_AS_IS};
        hss_matrix_multiply(samples->coils, columns, source->coils, mixing, line, 0,
                            block->values + row * columns, rows * columns);
    }
    for (size_t i = 0; i < samples->coils * rows * columns; i++)
        block->values[i] *= samples->scale;
    return true;
}
