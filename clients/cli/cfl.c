#include "cfl.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "array_scan.h"
#include "hssrecon/file.h"

#define DIMENSIONS ((size_t)16)
#define COIL_DIMENSION ((size_t)3)
#define MOST_HEADER_BYTES ((size_t)1 << 20)
#define SUFFIX_LENGTH strlen(".cfl")
#define NO_COUNTER HSS_COUNTER_COUNT

/* Spokes are at least so many, the weakest has at least this share of the strongest one's energy,
 * and along them the energy falls to at most this share. */
#define FEWEST_SPOKES 8
#define WEAKEST_SPOKE 0.1
#define WEAKEST_SAMPLE 0.01

/* BART's dimensions, the fastest first. */
static const struct {
    const char *name;
    enum hss_counter counter;
} dimensions[DIMENSIONS] = {
    {"read", HSS_STEP_0},        {"phase 1", HSS_STEP_1},
    {"phase 2", HSS_STEP_2},     {"coil", NO_COUNTER},
    {"maps", NO_COUNTER},        {"echo", HSS_CONTRAST},
    {"coefficient", NO_COUNTER}, {"coefficient 2", NO_COUNTER},
    {"iteration", NO_COUNTER},   {"chemical shift", NO_COUNTER},
    {"time", HSS_REPETITION},    {"time 2", HSS_PHASE},
    {"level", NO_COUNTER},       {"slice", HSS_SLICE},
    {"average", HSS_AVERAGE},    {"batch", HSS_SET},
};

struct cfl {
    size_t lengths[DIMENSIONS];
    int fd;
};

/* `path` with this suffix in place of its own, if it has one of the two. */
static bool name_sibling(char sibling[PATH_MAX], const char *path, const char *suffix,
                         struct hss_error *error)
{
    size_t length = strlen(path);
    const char *end = path + length - hss_size_min(length, SUFFIX_LENGTH);
    if (strcmp(end, ".cfl") == 0 || strcmp(end, ".hdr") == 0)
        length -= SUFFIX_LENGTH;
    return snprintf(sibling, PATH_MAX, "%.*s%s", (int)length, path, suffix) < PATH_MAX ||
           hss_fail(error, HSS_TOO_LARGE, "a path is too long");
}

bool cfl_is_named_by(const char *path)
{
    char header[PATH_MAX], values[PATH_MAX];
    struct hss_error ignored;
    if (!name_sibling(header, path, ".hdr", &ignored) ||
        !name_sibling(values, path, ".cfl", &ignored))
        return false;
    return strcmp(path, header) == 0 || strcmp(path, values) == 0 ||
           (access(path, F_OK) != 0 && access(header, F_OK) == 0);
}

static bool set_length(struct cfl *cfl, size_t dimension, const char *word, struct hss_error *error)
{
    char *end;
    size_t length = strtoul(word, &end, 10);
    if (*end || *word == '-' || length == 0)
        return hss_fail(error, HSS_MALFORMED, "dimension %zu is not a positive whole number",
                        dimension);
    if (length == 1)
        return true;
    bool is_coil = dimension == COIL_DIMENSION;
    if (dimension >= DIMENSIONS || (dimensions[dimension].counter == NO_COUNTER && !is_coil))
        return hss_fail(error, HSS_UNSUPPORTED,
                        "dimension %zu (%s) is %zu long; k-space may span only 0 to 2 (read and "
                        "phase), 3 (coil), 5 (echo), 10 and 11 (time), 13 (slice), 14 (average) "
                        "and 15 (batch)",
                        dimension, dimension < DIMENSIONS ? dimensions[dimension].name : "unnamed",
                        length);
    size_t limit = is_coil ? HSS_MRD_MOST_CHANNELS : ARRAY_SCAN_LONGEST_AXIS;
    if (length > limit)
        return hss_fail(error, HSS_TOO_LARGE, "dimension %zu (%s) is past the limit of %zu",
                        dimension, dimensions[dimension].name, limit);
    cfl->lengths[dimension] = length;
    return true;
}

/* Cuts `text` up. Other sections, such as the command that made the file, may come before. */
static bool parse_dimensions(struct cfl *cfl, char *text, struct hss_error *error)
{
    static const char title[] = "# Dimensions", spaces[] = " \t\r\n";
    char *section = strstr(text, title), *rest;
    if (!section)
        return hss_fail(error, HSS_MALFORMED, "there is no '%s' line, as BART writes", title);
    for (size_t dimension = 0; dimension < DIMENSIONS; dimension++)
        cfl->lengths[dimension] = 1;
    size_t count = 0;
    for (char *word = strtok_r(section + strlen(title), spaces, &rest); word && *word != '#';
         word = strtok_r(NULL, spaces, &rest))
        if (!set_length(cfl, count++, word, error))
            return false;
    return count > 0 || hss_fail(error, HSS_MALFORMED, "no dimensions follow '%s'", title);
}

static bool read_header(struct cfl *cfl, const char *path, struct hss_error *error)
{
    struct hss_buffer text = {.limit = MOST_HEADER_BYTES};
    bool ok = hss_file_read(path, &text, error) &&
              (parse_dimensions(cfl, (char *)text.data, error) ||
               hss_fail(error, error->code, "%s: %s", path, error->message));
    hss_buffer_free(&text);
    return ok;
}

static bool open_values(struct cfl *cfl, const char *path, struct hss_error *error)
{
    struct stat status;
    cfl->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (cfl->fd < 0 || fstat(cfl->fd, &status) != 0)
        return hss_fail_errno(error, "cannot open %s", path);
    size_t expected = sizeof(float complex);
    for (size_t dimension = 0; dimension < DIMENSIONS; dimension++)
        expected = hss_size_multiply(expected, cfl->lengths[dimension]);
    if ((size_t)status.st_size != expected)
        return hss_fail(error, HSS_MALFORMED, "%s has %zu bytes, but its dimensions call for %zu",
                        path, (size_t)status.st_size, expected);
    return true;
}

static bool read_slab(const void *context, const size_t counters[HSS_COUNTER_COUNT],
                      float complex *values, struct hss_error *error)
{
    const struct cfl *cfl = context;
    size_t outer = 0;
    for (size_t dimension = DIMENSIONS - 1; dimension > COIL_DIMENSION; dimension--)
        if (cfl->lengths[dimension] > 1)
            outer = outer * cfl->lengths[dimension] + counters[dimensions[dimension].counter];
    size_t coils = cfl->lengths[COIL_DIMENSION], area = cfl->lengths[0] * cfl->lengths[1];
    for (size_t coil = 0; coil < coils; coil++) {
        size_t first = ((outer * coils + coil) * cfl->lengths[2] + counters[HSS_STEP_2]) * area;
        if (!hss_read_at(cfl->fd, values + coil * area, area * sizeof *values,
                         first * sizeof *values, error))
            return false;
    }
    return true;
}

static bool falls_below(const double *energies, size_t count, double share)
{
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = fmin(least, energies[i]);
        most = fmax(most, energies[i]);
    }
    return least < share * most;
}

/* BART keeps radial and spiral data as 1 x samples x spokes, the shape of a Cartesian plane. But
 * every spoke crosses the centre, whereas Cartesian k-space fades along both axes. */
static bool check_cartesian(const struct cfl *cfl, struct hss_error *error)
{
    size_t samples = cfl->lengths[1], spokes = cfl->lengths[2];
    size_t count = samples * cfl->lengths[COIL_DIMENSION], counters[HSS_COUNTER_COUNT] = {0};
    if (cfl->lengths[0] > 1 || spokes < FEWEST_SPOKES)
        return true;
    float complex *values = hss_alloc(count, sizeof *values, error);
    double *by_sample = hss_alloc(samples, sizeof *by_sample, error);
    double *by_spoke = hss_alloc(spokes, sizeof *by_spoke, error);
    bool ok = values && by_sample && by_spoke, alike = true;
    for (size_t spoke = 0; ok && alike && spoke < spokes; spoke++) {
        counters[HSS_STEP_2] = spoke;
        ok = read_slab(cfl, counters, values, error);
        for (size_t i = 0; i < count; i++) {
            double complex value = values[i];
            double energy = creal(value * conj(value));
            by_sample[i % samples] += energy;
            by_spoke[spoke] += energy;
        }
        alike = !falls_below(by_spoke, spoke + 1, WEAKEST_SPOKE);
    }
    if (ok && alike && falls_below(by_sample, samples, WEAKEST_SAMPLE))
        ok =
            hss_fail(error, HSS_UNSUPPORTED,
                     "the array looks non-Cartesian: every readout along dimension 2 crosses the "
                     "centre of k-space. If it is a Cartesian plane, put it in dimensions 0 and 1");
    free(by_spoke);
    free(by_sample);
    free(values);
    return ok;
}

bool cfl_convert(const char *path, int fd, struct hss_error *error)
{
    struct cfl cfl = {.fd = -1};
    char header[PATH_MAX], values[PATH_MAX];
    bool ok = name_sibling(header, path, ".hdr", error) && read_header(&cfl, header, error) &&
              name_sibling(values, path, ".cfl", error) && open_values(&cfl, values, error) &&
              check_cartesian(&cfl, error);
    if (ok) {
        struct array_scan scan = {
            .coils = cfl.lengths[COIL_DIMENSION], .read = read_slab, .context = &cfl};
        for (size_t dimension = 0; dimension < DIMENSIONS; dimension++)
            if (dimensions[dimension].counter != NO_COUNTER)
                scan.lengths[dimensions[dimension].counter] = cfl.lengths[dimension];
        ok = array_scan_write(&scan, fd, error);
    }
    if (cfl.fd >= 0)
        close(cfl.fd);
    return ok;
}
