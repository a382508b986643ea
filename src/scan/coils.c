#include "scan/coils.h"

#include <math.h>
#include <stdlib.h>

#include "num/linalg.h"

#define DEFAULT_NOISE_BANDWIDTH 0.793
/* Of the mean variance. Below it, a channel was not measured in the noise scan. */
#define SILENT_SHARE 1e-7
/* Keeps the correlation matrix definite where a channel repeats another. */
#define LOADING 1e-5f

size_t hss_coils_live(const struct hss_frame *frame)
{
    size_t count = 0;
    for (size_t channel = 0; channel < frame->channels; channel++)
        count += frame->is_live[channel];
    return count;
}

static double complex covariance_of(const struct hss_coils *coils, const struct hss_noise *noise,
                                    size_t i, size_t j)
{
    return noise->covariance[coils->channel[i] * noise->channels + coils->channel[j]];
}

/* Sets the inverse Cholesky factor of the coils' correlation matrix. */
static bool decorrelate(struct hss_coils *coils, const struct hss_noise *noise,
                        const double *deviation, struct hss_error *error)
{
    size_t count = coils->count;
    /* Too few samples show correlations that are not there. */
    bool is_known = noise->samples >= 2 * count;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            coils->mixing[i * count + j] =
                i == j ? 1 + LOADING
                       : is_known * covariance_of(coils, noise, i, j) / deviation[i] / deviation[j];
    if (hss_matrix_inverse_cholesky(coils->mixing, count, error))
        return true;
    hss_error_set(error, error->code, "cannot whiten the coils (whiten=false does without): %s",
                  error->message);
    return false;
}

static double power_of_two_near(double value)
{
    /* Bounded, so that it can multiply floats. */
    return exp2(fmax(-120, fmin(120, round(log2(value)))));
}

static bool whiten(struct hss_coils *coils, const struct hss_scan *scan,
                   const struct hss_frame *frame, const struct hss_noise *noise, double variance,
                   struct hss_error *error)
{
    size_t count = coils->count;
    double deviation[HSS_MRD_MOST_CHANNELS] = {0};
    for (size_t i = 0; i < count; i++) {
        double own = creal(covariance_of(coils, noise, i, i));
        deviation[i] = sqrt(own > SILENT_SHARE * variance ? own : variance);
    }
    coils->mixing = hss_alloc(count * count, sizeof *coils->mixing, error);
    if (!coils->mixing || !decorrelate(coils, noise, deviation, error))
        return false;

    /* The real and the imaginary part then each have unit variance at the data's dwell time. */
    double stated = scan->header->system.noise_bandwidth, dwell = frame->lines->dwell_us;
    double bandwidth = stated > 0 ? stated : DEFAULT_NOISE_BANDWIDTH;
    bool is_timed = noise->dwell_us > 0 && dwell > 0;
    double factor = is_timed ? sqrt(2 * bandwidth * dwell / noise->dwell_us) : 1;
    coils->scale = power_of_two_near(sqrt(variance / frame->peak_energy) / factor);
    coils->noise_variance = (is_timed ? 2 : 1) * coils->scale * coils->scale;
    for (size_t i = 0; i < count * count; i++)
        coils->mixing[i] *= factor * coils->scale / deviation[i % count];
    return true;
}

bool hss_coils_init(struct hss_coils *coils, const struct hss_scan *scan,
                    const struct hss_frame *frame, const struct hss_noise *noise,
                    struct hss_error *error)
{
    *coils = (struct hss_coils){.scale = 1};
    coils->channel = hss_alloc(frame->channels, sizeof *coils->channel, error);
    if (!coils->channel)
        return false;
    for (size_t channel = 0; channel < frame->channels; channel++)
        if (frame->is_live[channel])
            coils->channel[coils->count++] = channel;
    if (frame->peak_energy == 0)
        return true;
    double variance = 0;
    if (noise->source != HSS_NOISE_NONE && noise->channels == frame->channels)
        for (size_t i = 0; i < coils->count; i++)
            variance += creal(covariance_of(coils, noise, i, i)) / (double)coils->count;
    if (variance > 0)
        return whiten(coils, scan, frame, noise, variance, error);
    coils->scale = power_of_two_near(1 / sqrt(frame->peak_energy));
    return true;
}

void hss_coils_free(struct hss_coils *coils)
{
    free(coils->channel);
    free(coils->mixing);
}
