#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "h5/helper/helper.h"
#include "hssrecon/file.h"

#define DEFAULT_GROUP "dataset"
#define MOST_LINKS 100000
#define MOST_NAME_LIST 200
/* Small enough to stay in the processor's cache. */
#define EMIT_SIZE ((size_t)256 << 10)
#define RESIDENT_SIZE ((size_t)32 << 20)
#define CHUNK_CACHE_SIZE ((size_t)256 << 20)
#define CHUNK_CACHE_SLOTS 8191

/* HDF5 reads the mapping in place: to these callbacks, every copy of it is the mapping itself. */

static void *image_allocate(size_t size, H5FD_file_image_op_t operation, void *mapping)
{
    (void)size, (void)operation;
    return mapping;
}

static void *image_copy(void *to, const void *from, size_t size, H5FD_file_image_op_t operation,
                        void *mapping)
{
    (void)from, (void)size, (void)operation, (void)mapping;
    return to;
}

static herr_t image_free(void *image, H5FD_file_image_op_t operation, void *mapping)
{
    (void)image, (void)operation, (void)mapping;
    return 0;
}

static void *mapping_copy(void *mapping)
{
    return mapping;
}

static herr_t mapping_free(void *mapping)
{
    (void)mapping;
    return 0;
}

static bool open_image(struct h5_source *source, struct hss_error *error)
{
    H5FD_file_image_callbacks_t callbacks = {
        .image_malloc = image_allocate,
        .image_memcpy = image_copy,
        .image_free = image_free,
        .udata_copy = mapping_copy,
        .udata_free = mapping_free,
        .udata = (void *)source->bytes,
    };
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    if (H5Pset_fapl_core(access, 1, false) < 0 ||
        H5Pset_file_image_callbacks(access, &callbacks) < 0 ||
        H5Pset_file_image(access, callbacks.udata, source->size) < 0)
        return h5_fail(error, HSS_INTERNAL, "cannot hand the file to HDF5");
    source->file = H5Fopen("/upload", H5F_ACC_RDONLY, access);
    return source->file >= 0 ||
           h5_fail(error, HSS_MALFORMED, "the HDF5 file is truncated or damaged");
}

struct survey {
    const char *wanted; /* "" if the caller named no group */
    size_t links, groups;
    struct hss_buffer names; /* of the first few groups that hold a scan */
    char *chosen;
    bool is_fastmri, is_preferred, refused;
    struct hss_error *error;
};

static bool refuse_pointer(struct survey *survey, const char *means)
{
    return hss_fail(survey->error, HSS_UNSUPPORTED,
                    "the HDF5 file points at another file by %s, which is not allowed", means);
}

static bool check_storage(struct survey *survey, hid_t dataset)
{
    hid_t creation = H5Dget_create_plist(dataset);
    H5D_layout_t layout = H5Pget_layout(creation);
    int externals = H5Pget_external_count(creation);
    if (layout == H5D_LAYOUT_ERROR || externals < 0)
        return h5_fail(survey->error, HSS_MALFORMED, "a dataset of the HDF5 file is damaged");
    H5Pclose(creation);
    if (layout == H5D_VIRTUAL)
        return refuse_pointer(survey, "a virtual dataset");
    return externals == 0 || refuse_pointer(survey, "external storage");
}

static bool holds_acquisitions(hid_t dataset)
{
    hid_t type = H5Dget_type(dataset);
    bool holds = H5Tget_class(type) == H5T_COMPOUND && H5Tget_member_index(type, "head") >= 0;
    H5Tclose(type);
    return holds;
}

/* Whether they are the same but for slashes at either end of `name`. */
static bool names_group(const char *name, const char *group)
{
    name += strspn(name, "/");
    size_t length = strlen(group);
    return strncmp(name, group, length) == 0 && name[length + strspn(name + length, "/")] == '\0';
}

static bool note_scan(struct survey *survey, const char *path, hid_t dataset)
{
    const char *slash = strrchr(path, '/'), *leaf = slash ? slash + 1 : path;
    bool is_fastmri = strcmp(leaf, "kspace") == 0;
    if (!is_fastmri && !(strcmp(leaf, "data") == 0 && holds_acquisitions(dataset)))
        return true;
    char *group = strndup(path, slash ? (size_t)(slash - path) : 0);
    if (!group)
        return hss_fail_errno(survey->error, "cannot hold a group's name");
    struct hss_error list_is_full;
    hss_buffer_printf(&survey->names, &list_is_full, "%s/%s", survey->groups++ ? ", " : "", group);
    /* Within a group `data` comes first, so acquisitions win over an array stored beside them. */
    if (survey->chosen && (survey->is_preferred || strcmp(survey->chosen, group) == 0)) {
        survey->groups -= strcmp(survey->chosen, group) == 0;
        free(group);
        return true;
    }
    free(survey->chosen);
    survey->chosen = group;
    survey->is_fastmri = is_fastmri;
    survey->is_preferred = names_group(*survey->wanted ? survey->wanted : DEFAULT_GROUP, group);
    return true;
}

static bool survey_link(struct survey *survey, hid_t root, const char *path, H5L_type_t type)
{
    if (++survey->links > MOST_LINKS)
        return hss_fail(survey->error, HSS_TOO_LARGE,
                        "the HDF5 file is past the limit of %d groups and datasets", MOST_LINKS);
    if (type != H5L_TYPE_HARD && type != H5L_TYPE_SOFT)
        return refuse_pointer(survey, "an external link");
    hid_t object = H5Oopen(root, path, H5P_DEFAULT);
    if (object < 0)
        return type == H5L_TYPE_SOFT ||
               h5_fail(survey->error, HSS_MALFORMED, "an object in the HDF5 file is damaged");
    bool ok = H5Iget_type(object) != H5I_DATASET ||
              (check_storage(survey, object) && note_scan(survey, path, object));
    H5Oclose(object);
    return ok;
}

static herr_t on_link(hid_t root, const char *path, const H5L_info_t *link, void *context)
{
    struct survey *survey = context;
    survey->refused = !survey_link(survey, root, path, link->type);
    return survey->refused;
}

static bool choose_group(const struct survey *survey, struct hss_error *error)
{
    const char *names = survey->names.data ? (const char *)survey->names.data : "";
    if (!survey->chosen)
        return hss_fail(error, HSS_UNKNOWN_FORMAT,
                        "the HDF5 file holds no raw data: neither ISMRMRD acquisitions nor a "
                        "fastMRI kspace array");
    if (!survey->is_preferred && *survey->wanted)
        return hss_fail(error, HSS_BAD_OPTION,
                        "hdf5_group names no group with raw data; the file has %s", names);
    if (!survey->is_preferred && survey->groups > 1)
        return hss_fail(error, HSS_AMBIGUOUS,
                        "the HDF5 file holds %zu scans (%s); choose one with hdf5_group",
                        survey->groups, names);
    return true;
}

bool h5_source_open(struct h5_source *source, const char *group, struct hss_error *error)
{
    if (!open_image(source, error))
        return false;
    struct survey survey = {.wanted = group, .names = {.limit = MOST_NAME_LIST}, .error = error};
    bool ok = H5Lvisit(source->file, H5_INDEX_NAME, H5_ITER_INC, on_link, &survey) >= 0 ||
              h5_fail(error, HSS_MALFORMED, "the groups of the HDF5 file are damaged");
    ok = ok && !survey.refused && choose_group(&survey, error);
    if (ok) {
        source->is_fastmri = survey.is_fastmri;
        source->group = H5Gopen2(source->file, *survey.chosen ? survey.chosen : "/", H5P_DEFAULT);
        ok = source->group >= 0 || h5_fail(error, HSS_MALFORMED, "cannot open the HDF5 group");
    }
    free(survey.chosen);
    hss_buffer_free(&survey.names);
    return ok;
}

bool h5_source_has(const struct h5_source *source, const char *name)
{
    return H5Lexists(source->group, name, H5P_DEFAULT) > 0;
}

static bool check_filters(hid_t dataset, const char *name, struct hss_error *error)
{
    hid_t creation = H5Dget_create_plist(dataset);
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char label[32] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof label, label, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return hss_fail(error, HSS_UNSUPPORTED,
                            "the HDF5 dataset '%s' needs the filter %d (%s); save it with gzip or "
                            "without compression",
                            name, filter, label);
    }
    return true;
}

hid_t h5_source_dataset(const struct h5_source *source, const char *name, struct hss_error *error)
{
    /* Compressed chunks that span several slices would otherwise be inflated once for each. */
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    if (source->is_fastmri)
        H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, CHUNK_CACHE_SIZE, 1);
    hid_t dataset = H5Dopen2(source->group, name, access);
    if (dataset < 0)
        hss_error_set(error, HSS_MALFORMED, "the HDF5 group lacks the dataset '%s'", name);
    return dataset >= 0 && check_filters(dataset, name, error) ? dataset : H5I_INVALID_HID;
}

bool h5_source_text(const struct h5_source *source, const char *name, struct hss_buffer *text,
                    struct hss_error *error)
{
    if (!h5_source_has(source, name))
        return hss_fail(error, HSS_MALFORMED, "the HDF5 file has no XML header ('%s')", name);
    hid_t dataset = h5_source_dataset(source, name, error);
    if (dataset < 0)
        return false;
    hid_t type = H5Dget_type(dataset);
    if (H5Tget_class(type) != H5T_STRING ||
        H5Sget_simple_extent_npoints(H5Dget_space(dataset)) != 1)
        return hss_fail(error, HSS_MALFORMED, "the XML header ('%s') is not one string", name);

    bool is_variable = H5Tis_variable_str(type) > 0;
    size_t length = H5Tget_size(type);
    char *fixed = hss_alloc_uncleared(length, 1, error), *string = fixed;
    if (!fixed)
        return false;
    bool ok = H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                      is_variable ? (void *)&string : fixed) >= 0 ||
              h5_fail(error, HSS_MALFORMED, "cannot read the XML header from the HDF5 file");
    if (ok && is_variable)
        length = string ? strlen(string) : 0;
    if (ok && length > text->limit)
        ok = hss_fail(error, HSS_TOO_LARGE, "the XML header is past the limit of %zu MiB",
                      text->limit >> 20);
    ok = ok && hss_buffer_append(text, string, length, error);
    free(fixed);
    return ok;
}

bool h5_source_emit(struct h5_source *source, struct hss_buffer *stream, bool is_whole,
                    struct hss_error *error)
{
    if (stream->length < EMIT_SIZE && !is_whole)
        return true;
    /* Pages that were read would otherwise count as our memory, up to the whole file. */
    if (source->emitted / RESIDENT_SIZE != (source->emitted + stream->length) / RESIDENT_SIZE)
        madvise((void *)source->bytes, source->size, MADV_DONTNEED);
    source->emitted += stream->length;
    bool ok = hss_write_all(STDOUT_FILENO, stream->data, stream->length, error);
    stream->length = 0;
    return ok;
}
