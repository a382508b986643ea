#include <stdio.h>

#include "h5/helper/helper.h"

#define REASON_SIZE 200

enum scalar {
    U16,
    U32,
    U64,
    I32,
    F32,
};

struct field {
    const char *name;
    size_t offset, size; /* larger than the scalar's in an array */
    enum scalar scalar;
};

#define FIELD(type, name, scalar)                                                                  \
    {                                                                                              \
#name, offsetof(type, name), sizeof((type *)NULL)->name, scalar                            \
    }
#define COUNTER(name) FIELD(ISMRMRD_EncodingCounters, name, U16)
#define ACQUISITION(name, scalar) FIELD(ISMRMRD_AcquisitionHeader, name, scalar)
#define IMAGE(name, scalar) FIELD(ISMRMRD_ImageHeader, name, scalar)

static const struct field counter_fields[] = {
    COUNTER(kspace_encode_step_1),
    COUNTER(kspace_encode_step_2),
    COUNTER(average),
    COUNTER(slice),
    COUNTER(contrast),
    COUNTER(phase),
    COUNTER(repetition),
    COUNTER(set),
    COUNTER(segment),
    COUNTER(user),
};

static const struct field acquisition_fields[] = {
    ACQUISITION(version, U16),
    ACQUISITION(flags, U64),
    ACQUISITION(measurement_uid, U32),
    ACQUISITION(scan_counter, U32),
    ACQUISITION(acquisition_time_stamp, U32),
    ACQUISITION(physiology_time_stamp, U32),
    ACQUISITION(number_of_samples, U16),
    ACQUISITION(available_channels, U16),
    ACQUISITION(active_channels, U16),
    ACQUISITION(channel_mask, U64),
    ACQUISITION(discard_pre, U16),
    ACQUISITION(discard_post, U16),
    ACQUISITION(center_sample, U16),
    ACQUISITION(encoding_space_ref, U16),
    ACQUISITION(trajectory_dimensions, U16),
    ACQUISITION(sample_time_us, F32),
    ACQUISITION(position, F32),
    ACQUISITION(read_dir, F32),
    ACQUISITION(phase_dir, F32),
    ACQUISITION(slice_dir, F32),
    ACQUISITION(patient_table_position, F32),
    ACQUISITION(user_int, I32),
    ACQUISITION(user_float, F32),
};

static const struct field image_fields[] = {
    IMAGE(version, U16),
    IMAGE(data_type, U16),
    IMAGE(flags, U64),
    IMAGE(measurement_uid, U32),
    IMAGE(matrix_size, U16),
    IMAGE(field_of_view, F32),
    IMAGE(channels, U16),
    IMAGE(position, F32),
    IMAGE(read_dir, F32),
    IMAGE(phase_dir, F32),
    IMAGE(slice_dir, F32),
    IMAGE(patient_table_position, F32),
    IMAGE(average, U16),
    IMAGE(slice, U16),
    IMAGE(contrast, U16),
    IMAGE(phase, U16),
    IMAGE(repetition, U16),
    IMAGE(set, U16),
    IMAGE(acquisition_time_stamp, U32),
    IMAGE(physiology_time_stamp, U32),
    IMAGE(image_type, U16),
    IMAGE(image_index, U16),
    IMAGE(image_series_index, U16),
    IMAGE(user_int, I32),
    IMAGE(user_float, F32),
    IMAGE(attribute_string_len, U32),
};

bool h5_start(struct hss_error *error)
{
    /* Left alone, HDF5 prints its errors, and searches the disk for filters that it lacks. */
    return (H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0 && H5PLset_loading_state(0) >= 0) ||
           hss_fail(error, HSS_INTERNAL, "cannot start the HDF5 library");
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *entry, void *reason)
{
    if (depth == 0 && entry->desc)
        snprintf(reason, REASON_SIZE, "%s", entry->desc);
    return 0;
}

void h5_error_set(struct hss_error *error, enum hss_code code, const char *what)
{
    char reason[REASON_SIZE] = "no reason given";
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, reason);
    hss_error_set(error, code, "%s (%s)", what, reason);
}

/* A failure here shows when the type is used. */
static hid_t compound_of(size_t size, const struct field *fields, size_t count)
{
    const hid_t scalars[] = {
        [U16] = H5T_NATIVE_UINT16, [U32] = H5T_NATIVE_UINT32, [U64] = H5T_NATIVE_UINT64,
        [I32] = H5T_NATIVE_INT32,  [F32] = H5T_NATIVE_FLOAT,
    };
    hid_t compound = H5Tcreate(H5T_COMPOUND, size);
    for (const struct field *field = fields; field < fields + count; field++) {
        hid_t type = scalars[field->scalar];
        hsize_t length = field->size / H5Tget_size(type);
        if (H5Tinsert(compound, field->name, field->offset,
                      length > 1 ? H5Tarray_create2(type, 1, &length) : type) < 0)
            return H5I_INVALID_HID;
    }
    return compound;
}

hid_t h5_acquisition_head_type(void)
{
    hid_t head = compound_of(sizeof(ISMRMRD_AcquisitionHeader), acquisition_fields,
                             HSS_COUNT(acquisition_fields));
    hid_t counters =
        compound_of(sizeof(ISMRMRD_EncodingCounters), counter_fields, HSS_COUNT(counter_fields));
    return H5Tinsert(head, "idx", offsetof(ISMRMRD_AcquisitionHeader, idx), counters) < 0
               ? H5I_INVALID_HID
               : head;
}

hid_t h5_image_head_type(void)
{
    return compound_of(sizeof(ISMRMRD_ImageHeader), image_fields, HSS_COUNT(image_fields));
}

hid_t h5_complex_type(const char *real, const char *imaginary)
{
    const struct field parts[] = {
        {real, 0, sizeof(float), F32},
        {imaginary, sizeof(float), sizeof(float), F32},
    };
    return compound_of(sizeof(float complex), parts, HSS_COUNT(parts));
}

hid_t h5_select_rows(hid_t space, hsize_t first, hsize_t count)
{
    hsize_t start[H5S_MAX_RANK] = {first}, shape[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, shape, NULL);
    shape[0] = count;
    if (rank < 1 || H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, shape, NULL) < 0)
        return H5I_INVALID_HID;
    return H5Screate_simple(rank, shape, NULL);
}
