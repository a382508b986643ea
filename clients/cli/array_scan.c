#include "array_scan.h"

#include <stdlib.h>
#include <string.h>

#include "hssrecon/file.h"
#include "interrupt.h"

struct writer {
    const struct array_scan *scan;
    size_t lengths[HSS_COUNTER_COUNT], counters[HSS_COUNTER_COUNT];
    float complex *slab, *readout;
    struct hss_buffer stream;
};

static bool put_header(struct writer *writer, struct hss_error *error)
{
    struct hss_encoding encoding = {.trajectory = "cartesian"};
    for (size_t axis = 0; axis < 3; axis++) {
        encoding.encoded.matrix[axis] = writer->lengths[HSS_STEP_0 + axis];
        encoding.encoded.field_of_view[axis] = (double)encoding.encoded.matrix[axis];
    }
    encoding.recon = encoding.encoded;
    for (size_t counter = HSS_STEP_1; counter < HSS_COUNTER_COUNT; counter++) {
        size_t length = writer->lengths[counter];
        encoding.limits[counter] = (struct hss_limit){
            .present = true, .has_center = true, .maximum = length - 1, .center = length / 2};
    }
    struct hss_buffer xml = {.limit = HSS_MRD_MOST_TEXT};
    bool ok =
        hss_header_format(&xml, &encoding, writer->scan->coils, error) &&
        hss_mrd_put_text(&writer->stream, HSS_MRD_HEADER, (char *)xml.data, xml.length, error);
    hss_buffer_free(&xml);
    return ok;
}

/* Copies one line of every coil out of the slab, and returns whether it was acquired. */
static bool gather_readout(struct writer *writer, size_t line)
{
    size_t samples = writer->lengths[HSS_STEP_0], lines = writer->lengths[HSS_STEP_1];
    for (size_t coil = 0; coil < writer->scan->coils; coil++)
        memcpy(writer->readout + coil * samples, writer->slab + (coil * lines + line) * samples,
               samples * sizeof *writer->slab);
    for (size_t i = 0; i < writer->scan->coils * samples; i++)
        if (writer->readout[i] != 0)
            return true;
    return false;
}

static bool put_slab(struct writer *writer, struct hss_error *error)
{
    const size_t *counters = writer->counters, *lengths = writer->lengths;
    ISMRMRD_AcquisitionHeader head = {
        .version = 1,
        .number_of_samples = lengths[HSS_STEP_0],
        .center_sample = lengths[HSS_STEP_0] / 2,
        .available_channels = writer->scan->coils,
        .active_channels = writer->scan->coils,
        .position = {0, 0, (float)(counters[HSS_SLICE] * lengths[HSS_STEP_2])},
        .read_dir = {1, 0, 0},
        .phase_dir = {0, 1, 0},
        .slice_dir = {0, 0, 1},
        .idx = {.kspace_encode_step_2 = counters[HSS_STEP_2],
                .average = counters[HSS_AVERAGE],
                .slice = counters[HSS_SLICE],
                .contrast = counters[HSS_CONTRAST],
                .phase = counters[HSS_PHASE],
                .repetition = counters[HSS_REPETITION],
                .set = counters[HSS_SET]},
    };
    bool ok = writer->scan->read(writer->scan->context, counters, writer->slab, error);
    for (size_t line = 0; ok && line < lengths[HSS_STEP_1]; line++) {
        head.idx.kspace_encode_step_1 = line;
        if (gather_readout(writer, line))
            ok = hss_mrd_put_acquisition(&writer->stream, &head, NULL, writer->readout, error);
    }
    return ok;
}

/* Counts like an odometer. Returns false after the last slab. */
static bool next_slab(struct writer *writer)
{
    for (size_t counter = HSS_STEP_2; counter < HSS_COUNTER_COUNT; counter++) {
        if (++writer->counters[counter] < writer->lengths[counter])
            return true;
        writer->counters[counter] = 0;
    }
    return false;
}

bool array_scan_write(const struct array_scan *scan, int fd, struct hss_error *error)
{
    struct writer writer = {.scan = scan, .stream = {.limit = SIZE_MAX}};
    for (size_t counter = 0; counter < HSS_COUNTER_COUNT; counter++)
        writer.lengths[counter] = hss_size_max(scan->lengths[counter], 1);
    size_t readout_bytes = scan->coils * writer.lengths[HSS_STEP_0] * sizeof(float complex);
    writer.readout = hss_alloc_uncleared(1, readout_bytes, error);
    writer.slab = hss_alloc_uncleared(writer.lengths[HSS_STEP_1], readout_bytes, error);

    bool ok = writer.readout && writer.slab && put_header(&writer, error);
    for (bool more = true; ok && more; writer.stream.length = 0) {
        ok = interrupt_check(error) && put_slab(&writer, error);
        more = next_slab(&writer);
        ok = ok && (more || hss_mrd_put_close(&writer.stream, error)) &&
             hss_write_all(fd, writer.stream.data, writer.stream.length, error);
    }
    hss_buffer_free(&writer.stream);
    free(writer.slab);
    free(writer.readout);
    return ok;
}
