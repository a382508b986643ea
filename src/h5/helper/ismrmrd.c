/* An ISMRMRD group: `xml`, and `data`, a list of {head, traj, data}. HDF5 matches members by name,
 * so their order, padding and widths in the file do not matter. */
#include <stdlib.h>
#include <string.h>

#include "h5/helper/helper.h"
#include "mrd/wire.h"

/* Larger batches fall out of the cache, and cost HDF5 more when each row is a chunk. */
#define BATCH 512
/* The least that an acquisition with samples takes in the file's heap. */
#define SMALLEST_ACQUISITION 24

struct record {
    ISMRMRD_AcquisitionHeader head;
    uint8_t trajectory[H5_LONGEST_HEAP_ID], samples[H5_LONGEST_HEAP_ID];
};

/* One of a record's two variable-length members. */
struct member {
    const char *name, *contents;
    struct h5_heap heap;
    hid_t element;
    size_t element_size;
    bool is_float;
    uint8_t *converted; /* room for elements of another type */
    size_t capacity;
};

struct table {
    hid_t dataset, space, record_type, transfer;
    size_t count;
    struct member trajectory, samples;
    size_t heap_bytes_left;
    struct record batch[BATCH];
};

static hid_t member_type(hid_t compound, const char *name)
{
    int index = H5Tget_member_index(compound, name);
    return index < 0 ? H5I_INVALID_HID : H5Tget_member_type(compound, (unsigned)index);
}

static bool check_head(hid_t head, struct hss_error *error)
{
    static const char *const needed[] = {"flags", "number_of_samples", "active_channels",
                                         "center_sample", "idx"};
    for (size_t i = 0; i < HSS_COUNT(needed); i++)
        if (H5Tget_member_index(head, needed[i]) < 0)
            return hss_fail(error, HSS_MALFORMED, "the acquisitions' heads lack the field '%s'",
                            needed[i]);
    return true;
}

static bool open_member(struct member *member, hid_t stored, struct hss_error *error)
{
    hid_t type = member_type(stored, member->name);
    member->element = H5Tget_class(type) == H5T_VLEN ? H5Tget_super(type) : H5I_INVALID_HID;
    member->element_size = H5Tget_size(member->element);
    member->is_float = H5Tequal(member->element, H5T_NATIVE_FLOAT) > 0;
    return (H5Tget_class(member->element) == H5T_FLOAT && member->element_size <= sizeof(double)) ||
           hss_fail(error, HSS_MALFORMED,
                    "the acquisitions' field '%s' is not a variable-length list of floats",
                    member->name);
}

static bool open_types(struct table *table, const struct h5_source *source, struct hss_error *error)
{
    hid_t stored = H5Dget_type(table->dataset);
    table->trajectory = (struct member){.name = "traj", .contents = "trajectory"};
    table->samples = (struct member){.name = "data", .contents = "data"};
    if (!check_head(member_type(stored, "head"), error) ||
        !open_member(&table->trajectory, stored, error) ||
        !open_member(&table->samples, stored, error))
        return false;
    hid_t id = h5_heap_open(&table->samples.heap, source, error);
    if (id < 0)
        return false;
    table->trajectory.heap = table->samples.heap;

    hid_t record = table->record_type = H5Tcreate(H5T_COMPOUND, sizeof(struct record));
    /* HDF5 would allocate and clear a megabyte for every batch. */
    size_t room = BATCH * hss_size_max(H5Tget_size(stored), sizeof(struct record));
    table->transfer = H5Pcreate(H5P_DATASET_XFER);
    return (H5Tinsert(record, "head", offsetof(struct record, head), h5_acquisition_head_type()) >=
                0 &&
            H5Tinsert(record, "traj", offsetof(struct record, trajectory), id) >= 0 &&
            H5Tinsert(record, "data", offsetof(struct record, samples), id) >= 0 &&
            H5Pset_buffer(table->transfer, room, NULL, NULL) >= 0) ||
           h5_fail(error, HSS_INTERNAL, "cannot describe an acquisition to HDF5");
}

static bool open_table(struct table *table, const struct h5_source *source, struct hss_error *error)
{
    table->dataset = h5_source_dataset(source, "data", error);
    if (table->dataset < 0)
        return false;
    table->space = H5Dget_space(table->dataset);
    hsize_t count = 0;
    if (H5Sget_simple_extent_ndims(table->space) != 1 ||
        H5Sget_simple_extent_dims(table->space, &count, NULL) < 0)
        return hss_fail(error, HSS_MALFORMED, "the acquisitions are not a one-dimensional list");
    if (count > source->size / SMALLEST_ACQUISITION)
        return hss_fail(
            error, HSS_MALFORMED,
            "the HDF5 file declares %llu acquisitions, more than its %zu bytes can hold",
            (unsigned long long)count, source->size);
    table->count = count;
    table->heap_bytes_left = source->size;
    return open_types(table, source, error);
}

static bool read_batch(struct table *table, size_t first, size_t count, struct hss_error *error)
{
    hid_t memory = h5_select_rows(table->space, first, count);
    if (H5Dread(table->dataset, table->record_type, memory, table->space, table->transfer,
                table->batch) < 0)
        return h5_fail(error, HSS_MALFORMED, "the HDF5 file's acquisitions are damaged");
    H5Sclose(memory);
    return true;
}

static const void *as_floats(struct member *member, const void *stored, size_t count,
                             struct hss_error *error)
{
    if (member->is_float)
        return stored;
    uint8_t *room = hss_grow(member->converted, &member->capacity, count, sizeof(double), error);
    if (!room)
        return NULL;
    member->converted = memcpy(room, stored, count * member->element_size);
    if (H5Tconvert(member->element, H5T_NATIVE_FLOAT, count, room, NULL, H5P_DEFAULT) >= 0)
        return room;
    h5_error_set(error, HSS_MALFORMED, "cannot convert the samples to floats");
    return NULL;
}

/* `size` is what the head promises, in bytes of floats. */
static bool find_floats(struct table *table, struct member *member, const uint8_t *id, size_t size,
                        size_t number, const void **floats, struct hss_error *error)
{
    size_t count = h5_heap_count(id), stored_size = count * member->element_size;
    if (count * sizeof(float) != size)
        return hss_fail(error, HSS_MALFORMED,
                        "the counts of acquisition %zu contradict its %s: its head gives %zu "
                        "values, but it holds %zu",
                        number, member->contents, size / sizeof(float), count);
    if (count == 0)
        return true;
    /* Acquisitions that shared their samples could make a small file fill the disk. */
    const void *stored = h5_heap_find(&member->heap, id, stored_size);
    if (!stored || stored_size > table->heap_bytes_left)
        return hss_fail(error, HSS_MALFORMED, "the %s of acquisition %zu is damaged or missing",
                        member->contents, number);
    table->heap_bytes_left -= stored_size;
    *floats = as_floats(member, stored, count, error);
    return *floats != NULL;
}

static bool put_record(struct table *table, struct record *record, size_t number,
                       struct hss_buffer *stream, struct hss_error *error)
{
    ISMRMRD_AcquisitionHeader *head = &record->head;
    if (head->version == 0 && head->number_of_samples == 0 && head->active_channels == 0)
        return hss_fail(error, HSS_MALFORMED,
                        "the HDF5 file declares %zu acquisitions, but number %zu was never written",
                        table->count, number);
    const void *trajectory = NULL, *samples = NULL;
    return hss_mrd_check_acquisition(head, error) &&
           find_floats(table, &table->samples, record->samples, hss_mrd_samples_size(head), number,
                       &samples, error) &&
           find_floats(table, &table->trajectory, record->trajectory, hss_mrd_trajectory_size(head),
                       number, &trajectory, error) &&
           hss_mrd_put_acquisition(stream, head, trajectory, samples, error);
}

bool h5_read_ismrmrd(struct h5_source *source, struct hss_error *error)
{
    struct hss_buffer xml = {.limit = HSS_MRD_MOST_TEXT}, stream = {.limit = SIZE_MAX};
    /* Zeroed, for the fields that a file lacks. */
    struct table *table = hss_alloc(1, sizeof *table, error);
    bool ok = table && h5_source_text(source, "xml", &xml, error) &&
              open_table(table, source, error) &&
              hss_mrd_put_text(&stream, HSS_MRD_HEADER, (char *)xml.data, xml.length, error);
    for (size_t i = 0; ok && i < table->count; i++)
        ok = (i % BATCH != 0 ||
              read_batch(table, i, hss_size_min(BATCH, table->count - i), error)) &&
             put_record(table, &table->batch[i % BATCH], i, &stream, error) &&
             h5_source_emit(source, &stream, false, error);
    return ok && hss_mrd_put_close(&stream, error) && h5_source_emit(source, &stream, true, error);
}
