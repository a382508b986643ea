/* A fastMRI group: `kspace` [slice, coil, readout, phase], without the coil axis if there is one
 * coil; perhaps `ismrmrd_header`; perhaps `mask`. Each column that holds a sample becomes an
 * acquisition. The array is already centred and padded, so it overrules the header's centre. */
#include <string.h>
#include <unistd.h>

#include "h5/helper/helper.h"
#include "hssrecon/file.h"

#define MOST_SLICE_BYTES ((size_t)1 << 30)
/* The header is written again once the limits are known, and their digits may be more. */
#define HEADER_SLACK 16

enum axis {
    SLICE,
    COIL,
    READOUT,
    PHASE,
    AXIS_COUNT,
};

struct array {
    hid_t dataset, space;
    size_t size[AXIS_COUNT];
};

struct scan {
    struct array kspace, mask;
    hid_t sample_type;
    struct hss_header *header; /* NULL if the file has none */
    struct hss_encoding encoding;
    float complex *slice, *line;
    float *mask_values;       /* NULL if the file has none */
    bool *in_slice, *in_scan; /* for each column, whether it holds a sample */
};

static size_t slice_length(const struct array *array)
{
    return array->size[COIL] * array->size[READOUT] * array->size[PHASE];
}

/* Axes count from the last, and the coils' is the first to be left out. */
static bool open_array(struct array *array, const struct h5_source *source, const char *name,
                       int lowest_rank, struct hss_error *error)
{
    array->dataset = h5_source_dataset(source, name, error);
    if (array->dataset < 0)
        return false;
    array->space = H5Dget_space(array->dataset);
    hsize_t shape[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(array->space, shape, NULL);
    if (rank < lowest_rank || rank > AXIS_COUNT)
        return hss_fail(error, HSS_UNSUPPORTED,
                        "the array '%s' has %d dimensions, not [slice, coil, readout, phase]", name,
                        rank);
    array->size[SLICE] = rank >= 3 ? shape[0] : 1;
    array->size[COIL] = rank == 4 ? shape[1] : 1;
    array->size[READOUT] = rank >= 2 ? shape[rank - 2] : 1;
    array->size[PHASE] = shape[rank - 1];
    for (enum axis axis = 0; axis < AXIS_COUNT; axis++) {
        size_t most = axis == COIL ? HSS_MRD_MOST_CHANNELS : UINT16_MAX;
        if (array->size[axis] == 0)
            return hss_fail(error, HSS_MALFORMED, "the array '%s' is empty", name);
        if (array->size[axis] > most)
            return hss_fail(error, HSS_TOO_LARGE,
                            "the array '%s' has an axis of %zu, past the limit of %zu", name,
                            array->size[axis], most);
    }
    return true;
}

/* h5py calls the parts "r" and "i", and MATLAB "real" and "imag". */
static bool open_sample_type(struct scan *scan, struct hss_error *error)
{
    static const char *const parts[][2] = {{"r", "i"}, {"real", "imag"}};
    hid_t stored = H5Dget_type(scan->kspace.dataset);
    for (size_t i = 0; i < HSS_COUNT(parts); i++)
        if (H5Tget_member_index(stored, parts[i][0]) >= 0 &&
            H5Tget_member_index(stored, parts[i][1]) >= 0) {
            scan->sample_type = h5_complex_type(parts[i][0], parts[i][1]);
            return true;
        }
    return hss_fail(error, HSS_UNSUPPORTED, "the array 'kspace' is not complex");
}

static bool open_kspace(struct scan *scan, const struct h5_source *source, struct hss_error *error)
{
    if (!open_array(&scan->kspace, source, "kspace", 2, error) || !open_sample_type(scan, error))
        return false;
    const size_t *size = scan->kspace.size;
    size_t bytes = slice_length(&scan->kspace) * sizeof *scan->slice;
    if (bytes > MOST_SLICE_BYTES)
        return hss_fail(error, HSS_TOO_LARGE, "a slice of 'kspace' is past the limit of %zu MiB",
                        MOST_SLICE_BYTES >> 20);
    if (bytes * size[SLICE] / H5_MOST_EXPANSION > source->size)
        return hss_fail(error, HSS_MALFORMED,
                        "the array 'kspace' declares %zu bytes, more than the file's %zu can hold",
                        bytes * size[SLICE], source->size);
    return (scan->slice = hss_alloc_uncleared(bytes, 1, error)) &&
           (scan->line = hss_alloc(size[COIL] * size[READOUT], sizeof *scan->line, error)) &&
           (scan->in_slice = hss_alloc(size[PHASE], sizeof(bool), error)) &&
           (scan->in_scan = hss_alloc(size[PHASE], sizeof(bool), error));
}

static bool open_mask(struct scan *scan, const struct h5_source *source, struct hss_error *error)
{
    if (!h5_source_has(source, "mask"))
        return true;
    if (!open_array(&scan->mask, source, "mask", 1, error))
        return false;
    for (enum axis axis = 0; axis < AXIS_COUNT; axis++)
        if (scan->mask.size[axis] != 1 && scan->mask.size[axis] != scan->kspace.size[axis])
            return hss_fail(error, HSS_MALFORMED,
                            "the array 'mask' has an axis of %zu where 'kspace' has %zu",
                            scan->mask.size[axis], scan->kspace.size[axis]);
    scan->mask_values = hss_alloc_uncleared(slice_length(&scan->mask), sizeof(float), error);
    return scan->mask_values != NULL;
}

static bool open_header(struct scan *scan, const struct h5_source *source, struct hss_error *error)
{
    size_t x = scan->kspace.size[READOUT], y = scan->kspace.size[PHASE];
    struct hss_encoding *encoding = &scan->encoding;
    encoding->encoded = encoding->recon = (struct hss_space){{x, y, 1}, {(double)x, (double)y, 1}};
    encoding->limits[HSS_SLICE] =
        (struct hss_limit){.present = true, .maximum = scan->kspace.size[SLICE] - 1};
    if (!h5_source_has(source, "ismrmrd_header"))
        return true;

    struct hss_buffer xml = {.limit = HSS_MRD_MOST_TEXT};
    if (!h5_source_text(source, "ismrmrd_header", &xml, error) ||
        !(scan->header = hss_header_parse(xml.data, xml.length, error)))
        return false;
    encoding->encoded = scan->header->encodings[0].encoded;
    encoding->recon = scan->header->encodings[0].recon;
    encoding->encoded.matrix[2] = encoding->recon.matrix[2] = 1;
    const size_t *matrix = encoding->encoded.matrix;
    return (matrix[0] == x && matrix[1] == y) ||
           hss_fail(error, HSS_MALFORMED,
                    "the header's encoded matrix, %zu x %zu, contradicts the array 'kspace', whose "
                    "slices are %zu x %zu; mend or remove 'ismrmrd_header'",
                    matrix[0], matrix[1], x, y);
}

/* The columns that were scanned, as against those that were added as padding. */
static struct hss_limit scanned_columns(const struct scan *scan)
{
    size_t columns = scan->kspace.size[PHASE], first = columns, last = 0, widest_gap = 0;
    for (size_t column = 0; column < columns; column++)
        if (scan->in_scan[column]) {
            if (first < column)
                widest_gap = hss_size_max(widest_gap, column - last - 1);
            first = hss_size_min(first, column);
            last = column;
        }
    struct hss_limit limit = {true, true, 0, columns - 1, columns / 2};
    if (first == columns)
        return limit;

    const struct hss_limit *stated =
        scan->header ? &scan->header->encodings[0].limits[HSS_STEP_1] : NULL;
    if (stated && stated->has_center && stated->minimum <= stated->center &&
        stated->center < stated->maximum) {
        size_t before = hss_size_min(stated->center - stated->minimum, limit.center);
        size_t end = hss_size_min(limit.center + stated->maximum - stated->center, limit.maximum);
        limit.minimum = hss_size_min(first, limit.center - before);
        limit.maximum = hss_size_max(last, end);
        return limit;
    }
    /* An empty margin that undersampling could explain is not taken for padding. */
    if (first > 2 * widest_gap)
        limit.minimum = hss_size_min(first, limit.center);
    if (limit.maximum - last > 2 * widest_gap)
        limit.maximum = hss_size_max(last, limit.center);
    return limit;
}

/* Pads the XML to `*length`, or else sets that. */
static bool put_header(struct scan *scan, struct hss_buffer *stream, size_t *length,
                       struct hss_error *error)
{
    struct hss_buffer xml = {.limit = HSS_MRD_MOST_TEXT};
    size_t coils = scan->kspace.size[COIL];
    scan->encoding.limits[HSS_STEP_1] = scanned_columns(scan);
    bool ok = scan->header ? hss_header_reformat(&xml, scan->header, &scan->encoding, coils, error)
                           : hss_header_format(&xml, &scan->encoding, coils, error);
    if (*length == 0)
        *length = xml.length + HEADER_SLACK;
    ok = ok && hss_buffer_printf(&xml, error, "%*s", (int)(*length - xml.length), "") &&
         hss_mrd_put_text(stream, HSS_MRD_HEADER, (char *)xml.data, xml.length, error);
    hss_buffer_free(&xml);
    return ok;
}

static bool read_slice(const struct array *array, size_t slice, hid_t type, void *values)
{
    hid_t memory =
        array->size[SLICE] > 1 ? h5_select_rows(array->space, slice, 1) : H5Scopy(array->space);
    return H5Dread(array->dataset, type, memory, array->space, H5P_DEFAULT, values) >= 0 &&
           H5Sclose(memory) >= 0;
}

static void apply_mask(struct scan *scan)
{
    const size_t *size = scan->kspace.size, *mask_size = scan->mask.size;
    size_t step = mask_size[PHASE] > 1;
    float complex *sample = scan->slice;
    for (size_t coil = 0; coil < size[COIL]; coil++)
        for (size_t row = 0; row < size[READOUT]; row++) {
            size_t mask_row =
                coil % mask_size[COIL] * mask_size[READOUT] + row % mask_size[READOUT];
            const float *mask = scan->mask_values + mask_row * mask_size[PHASE];
            for (size_t column = 0; column < size[PHASE]; column++, sample++)
                if (mask[column * step] == 0)
                    *sample = 0;
        }
}

static bool load_slice(struct scan *scan, size_t slice, struct hss_error *error)
{
    if (!read_slice(&scan->kspace, slice, scan->sample_type, scan->slice))
        return h5_fail(error, HSS_MALFORMED, "cannot read the array 'kspace'");
    if (scan->mask_values) {
        if (!read_slice(&scan->mask, slice, H5T_NATIVE_FLOAT, scan->mask_values))
            return h5_fail(error, HSS_MALFORMED, "cannot read the array 'mask'");
        apply_mask(scan);
    }
    size_t columns = scan->kspace.size[PHASE], length = slice_length(&scan->kspace);
    memset(scan->in_slice, 0, columns * sizeof(bool));
    for (const float complex *row = scan->slice; row < scan->slice + length; row += columns)
        for (size_t column = 0; column < columns; column++)
            if (!scan->in_slice[column] && row[column] != 0)
                scan->in_slice[column] = scan->in_scan[column] = true;
    return true;
}

/* The file holds no geometry, so the slices become an axial stack without gaps. */
static bool put_line(struct scan *scan, size_t slice, size_t column, struct hss_buffer *stream,
                     struct hss_error *error)
{
    const size_t *size = scan->kspace.size;
    double thickness = scan->encoding.recon.field_of_view[2];
    ISMRMRD_AcquisitionHeader head = {
        .version = 1,
        .number_of_samples = (uint16_t)size[READOUT],
        .available_channels = (uint16_t)size[COIL],
        .active_channels = (uint16_t)size[COIL],
        .center_sample = (uint16_t)(size[READOUT] / 2),
        .position = {0, 0, (float)((double)slice * (thickness > 0 ? thickness : 1))},
        .read_dir = {1, 0, 0},
        .phase_dir = {0, 1, 0},
        .slice_dir = {0, 0, 1},
        .idx = {.kspace_encode_step_1 = (uint16_t)column, .slice = (uint16_t)slice},
    };
    for (size_t row = 0; row < size[COIL] * size[READOUT]; row++)
        scan->line[row] = scan->slice[row * size[PHASE] + column];
    return hss_mrd_put_acquisition(stream, &head, NULL, scan->line, error);
}

bool h5_read_fastmri(struct h5_source *source, struct hss_error *error)
{
    struct scan scan = {0};
    struct hss_buffer stream = {.limit = SIZE_MAX};
    size_t header_length = 0;
    bool ok = open_kspace(&scan, source, error) && open_mask(&scan, source, error) &&
              open_header(&scan, source, error) &&
              put_header(&scan, &stream, &header_length, error);
    for (size_t slice = 0; ok && slice < scan.kspace.size[SLICE]; slice++) {
        ok = load_slice(&scan, slice, error);
        for (size_t column = 0; ok && column < scan.kspace.size[PHASE]; column++)
            ok = !scan.in_slice[column] || (put_line(&scan, slice, column, &stream, error) &&
                                            h5_source_emit(source, &stream, false, error));
    }
    return ok && hss_mrd_put_close(&stream, error) &&
           h5_source_emit(source, &stream, true, error) &&
           put_header(&scan, &stream, &header_length, error) &&
           hss_write_at(STDOUT_FILENO, stream.data, stream.length, 0, error);
}
