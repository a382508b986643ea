#include "scan/noise.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "hssrecon/file.h"
#include "num/linalg.h"
#include "scan/digest.h"
#include "scan/line_reader.h"

#define FORMAT 0x31657369616f6e

struct label {
    uint64_t name, number; /* the name's digest */
};

static struct label *labels_of(const struct hss_noise *noise)
{
    return (struct label *)(noise->covariance + noise->channels * noise->channels);
}

size_t hss_noise_size(size_t channels)
{
    return sizeof(struct hss_noise) +
           channels * (channels * sizeof(double complex) + sizeof(struct label));
}

bool hss_noise_is_sound(const void *bytes, size_t length)
{
    const struct hss_noise *noise = bytes;
    return length >= sizeof *noise && noise->format == FORMAT &&
           noise->channels <= HSS_MRD_MOST_CHANNELS && length == hss_noise_size(noise->channels);
}

/* Zero, with the header's labels if it has one for each channel. */
static struct hss_noise *create(const struct hss_header *header, size_t channels,
                                struct hss_error *error)
{
    struct hss_noise *noise = hss_alloc(1, hss_noise_size(channels), error);
    if (!noise)
        return NULL;
    noise->format = FORMAT;
    noise->channels = channels;
    noise->has_labels = header->system.coil_count == channels;
    for (size_t i = 0; noise->has_labels && i < channels; i++) {
        const struct hss_coil_label *coil = &header->system.coils[i];
        labels_of(noise)[i] =
            (struct label){hss_digest(0, coil->name, strlen(coil->name)), coil->number};
    }
    return noise;
}

/* `product` is scratch space for one covariance. */
static bool add_line(struct hss_noise *noise, const struct hss_line *line, float complex *values,
                     float complex *product, struct hss_error *error)
{
    size_t channels = noise->channels, count = line->end - line->first;
    double energy = 0;
    values += line->first;
    for (size_t channel = 0; channel < channels; channel++)
        energy += hss_energy(values + channel * line->samples, count);
    if (!isfinite(energy))
        return hss_fail(error, HSS_MALFORMED, "a noise line holds NaN or infinite samples");
    if (energy == 0)
        return true;
    /* Scaled, since the products of very small or large samples leave single precision. */
    double scale = 1 / sqrt(energy);
    for (size_t channel = 0; channel < channels; channel++)
        for (size_t i = 0; i < count; i++)
            values[channel * line->samples + i] *= scale;
    hss_matrix_multiply(
        channels, channels, count, (struct hss_factor){values, line->samples, HSS_MATRIX_AS_IS},
        (struct hss_factor){values, line->samples, HSS_MATRIX_ADJOINT}, 0, product, channels);
    double weight = energy * (noise->dwell_us > 0 ? line->dwell_us / noise->dwell_us : 1);
    for (size_t i = 0; i < channels * channels; i++)
        noise->covariance[i] += weight * product[i];
    noise->samples += count;
    return true;
}

struct hss_noise *hss_noise_measure(const struct hss_scan *scan, size_t count,
                                    const struct hss_monitor *monitor, struct hss_error *error)
{
    /* Lines with fewer channels are the body coil's. */
    const struct hss_line *lines = scan->noise.lines;
    size_t channels = 0;
    for (size_t i = 0; i < count; i++)
        channels = hss_size_max(channels, lines[i].channels);
    struct hss_noise *noise = create(scan->header, channels, error);
    float complex *product = hss_alloc(channels * channels, sizeof *product, error);
    struct hss_line_reader reader = {.fd = scan->fd};
    bool ok = noise && product;
    if (!ok)
        goto out;
    noise->dwell_us = count > 0 ? INFINITY : 0;
    for (size_t i = 0; i < count; i++)
        if (lines[i].channels == channels)
            noise->dwell_us = fmin(noise->dwell_us, lines[i].dwell_us);
    for (size_t i = 0; ok && i < count; i++) {
        if (lines[i].channels != channels)
            continue;
        float complex *values = hss_line_reader_get(&reader, &lines[i], lines + count, error);
        ok = values && add_line(noise, &lines[i], values, product, error) &&
             hss_monitor_step(monitor, "read", 0, error);
    }
    noise->source = noise->samples > 1 ? HSS_NOISE_SCAN : HSS_NOISE_NONE;
    for (size_t i = 0; noise->samples > 1 && i < channels * channels; i++)
        noise->covariance[i] /= (double)(noise->samples - 1);
out:
    hss_line_reader_free(&reader);
    free(product);
    if (ok)
        return noise;
    free(noise);
    return NULL;
}

/* A measurement ID is any text, and may identify the patient: so the name is its digest. */
static bool path_of(char path[PATH_MAX], const char *directory, const char *id,
                    struct hss_error *error)
{
    char name[40];
    snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64, hss_digest(0, id, strlen(id)),
             hss_digest(FORMAT, id, strlen(id)));
    return hss_path_join(path, directory, name, error);
}

bool hss_noise_keep(const struct hss_scan *scan, const struct hss_noise *noise,
                    const char *directory, bool *kept, struct hss_error *error)
{
    const char *id = scan->header->measurement.id;
    if (!*id)
        return true;
    char path[PATH_MAX];
    *kept = hss_directory_make(directory, error) && path_of(path, directory, id, error) &&
            hss_file_replace(path, noise, hss_noise_size(noise->channels), error);
    return *kept;
}

/* Leaves `stored` empty if no such noise is kept. */
static bool load(const char *directory, const char *id, struct hss_buffer *stored,
                 struct hss_error *error)
{
    char path[PATH_MAX];
    if (!path_of(path, directory, id, error) ||
        (!hss_file_read(path, stored, error) && error->code != HSS_NOT_FOUND))
        return false;
    if (!hss_noise_is_sound(stored->data, stored->length))
        hss_buffer_free(stored);
    return true;
}

static bool load_dependency(const struct hss_header *header, const char *id, const char *directory,
                            struct hss_buffer *stored, struct hss_error *error)
{
    if (!load(directory, id, stored, error))
        return false;
    /* Some converters give only the last part of the ID; the rest is that of the scan's own. */
    const char *own = header->measurement.id, *last_part = strrchr(own, '_');
    if (stored->data || !last_part || strchr(id, '_'))
        return true;
    struct hss_buffer whole = {.limit = SIZE_MAX};
    bool ok = hss_buffer_printf(&whole, error, "%.*s_%s", (int)(last_part - own), own, id) &&
              load(directory, (const char *)whole.data, stored, error);
    hss_buffer_free(&whole);
    return ok;
}

/* The stored channel with the same name. Numbers tell apart coils that share a name. */
static size_t find_channel(const struct hss_noise *stored, const struct hss_noise *noise,
                           size_t channel)
{
    if (!stored->has_labels || !noise->has_labels)
        return stored->channels == noise->channels ? channel : SIZE_MAX;
    const struct label *theirs = labels_of(stored), *ours = &labels_of(noise)[channel];
    size_t found = SIZE_MAX, namesakes = 0;
    for (size_t i = 0; i < stored->channels; i++) {
        /* From the same place on, for labels that are all alike. */
        size_t other = (channel + i) % stored->channels;
        if (theirs[other].name != ours->name)
            continue;
        if (theirs[other].number == ours->number)
            return other;
        found = other;
        namesakes++;
    }
    return namesakes == 1 ? found : SIZE_MAX;
}

static bool match_coils(const struct hss_noise *stored, struct hss_noise *noise)
{
    size_t channels = noise->channels, places[HSS_MRD_MOST_CHANNELS];
    for (size_t i = 0; i < channels; i++)
        if ((places[i] = find_channel(stored, noise, i)) == SIZE_MAX)
            return false;
    for (size_t i = 0; i < channels; i++)
        for (size_t j = 0; j < channels; j++)
            noise->covariance[i * channels + j] =
                stored->covariance[places[i] * stored->channels + places[j]];
    noise->source = HSS_NOISE_DEPENDENCY;
    noise->samples = stored->samples;
    noise->dwell_us = stored->dwell_us;
    return true;
}

static bool use_dependency(struct hss_scan *scan, const char *directory, struct hss_noise *noise,
                           struct hss_error *error)
{
    const struct hss_header *header = scan->header;
    const char *problem = NULL;
    for (size_t i = 0; i < header->measurement.dependency_count; i++) {
        const struct hss_dependency *dependency = &header->measurement.dependencies[i];
        if (strcasecmp(dependency->type, "noise") != 0)
            continue;
        struct hss_buffer stored = {.limit = hss_noise_size(HSS_MRD_MOST_CHANNELS)};
        bool ok = !directory ||
                  load_dependency(header, dependency->measurement_id, directory, &stored, error);
        bool matched = ok && stored.data && match_coils((struct hss_noise *)stored.data, noise);
        problem = stored.data ? "has other coils" : "has not been submitted";
        hss_buffer_free(&stored);
        if (!ok || matched)
            return ok;
    }
    if (problem)
        hss_scan_warn(scan, "The coils were not whitened: the scan's noise measurement %s.",
                      problem);
    return true;
}

struct hss_noise *hss_noise_choose(struct hss_scan *scan, const struct hss_noise *own,
                                   size_t channels, const char *directory, struct hss_error *error)
{
    struct hss_noise *noise = create(scan->header, channels, error);
    if (!noise || !scan->options->whiten)
        return noise;
    if (own->source != HSS_NOISE_NONE && own->channels == channels)
        return memcpy(noise, own, hss_noise_size(channels));
    if (!use_dependency(scan, directory, noise, error)) {
        free(noise);
        return NULL;
    }
    if (own->source != HSS_NOISE_NONE && noise->source == HSS_NOISE_NONE)
        hss_scan_warn(scan,
                      "The coils were not whitened: the noise lines have %" PRIu64
                      " channels, and the image lines %zu.",
                      own->channels, channels);
    return noise;
}
