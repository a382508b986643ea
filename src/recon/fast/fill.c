#include "recon/fast/fill.h"

#include <stdlib.h>

#include "num/linalg.h"
#include "recon/fast/encoding.h"

#define FILL_CHUNK ((size_t)1024)

struct filling {
    const struct hss_samples *samples;
    struct hss_kspace *data;
    size_t count;
    uint32_t *positions;
    float complex *estimates; /* [virtual coil][count] */
    float complex *scratch;   /* [lane][coil][FILL_CHUNK] */
};

static void fill_chunk(void *context, size_t chunk, size_t lane)
{
    const struct filling *job = context;
    size_t coils = job->data->coils, first = chunk * FILL_CHUNK;
    size_t count = hss_size_min(FILL_CHUNK, job->count - first);
    float complex *unmixed = job->scratch + lane * coils * FILL_CHUNK;
    hss_matrix_multiply(coils, count, job->samples->coils,
                        (struct hss_factor){job->samples->mixing, coils, HSS_MATRIX_ADJOINT},
                        (struct hss_factor){job->estimates + first, job->count, HSS_MATRIX_AS_IS},
                        0, unmixed, FILL_CHUNK);
    float unscale = 1 / job->samples->scale;
    for (size_t coil = 0; coil < coils; coil++) {
        float complex *values = job->data->values + coil * job->data->rows * job->data->columns;
        for (size_t i = 0; i < count; i++)
            values[job->positions[first + i]] = unscale * unmixed[coil * FILL_CHUNK + i];
    }
}

bool hss_fill_missing(struct hss_kspace *data, const struct hss_samples *samples,
                      const struct hss_maps *maps, const float complex *images,
                      struct hss_error *error)
{
    size_t positions = data->rows * data->columns, size = sizeof(float complex);
    struct filling job = {
        .samples = samples,
        .data = data,
        .positions = hss_alloc_uncleared(positions, sizeof *job.positions, error),
        .scratch =
            hss_alloc_uncleared(hss_parallel_lanes() * data->coils * FILL_CHUNK, size, error),
    };
    struct hss_encoding *encoding = NULL;
    bool ok = false;
    if (!job.positions || !job.scratch)
        goto out;
    for (size_t i = 0; i < positions; i++)
        if (data->mask[i] == HSS_SAMPLE_MISSING)
            job.positions[job.count++] = (uint32_t)i;
    job.estimates = hss_alloc_uncleared(samples->coils * job.count, size, error);
    if (job.estimates)
        encoding =
            hss_encoding_create(maps, data->rows, data->columns, job.positions, job.count, error);
    if (!encoding)
        goto out;
    hss_encoding_forward(encoding, images, job.estimates);
    hss_parallel((job.count + FILL_CHUNK - 1) / FILL_CHUNK, fill_chunk, &job);
    ok = true;
out:
    hss_encoding_destroy(encoding);
    free(job.estimates);
    free(job.scratch);
    free(job.positions);
    return ok;
}
