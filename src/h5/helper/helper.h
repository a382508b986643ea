/* The parts of the helper program. It does one job and then calls _exit, so HDF5's handles and
 * the memory that lasts as long as the job are left to the kernel. */
#ifndef HSSRECON_H5_HELPER_H
#define HSSRECON_H5_HELPER_H

#include <hdf5.h>
#include <sys/types.h>

#include "h5/protocol.h"

/* How many times its own size a file may grow to. Deflate reaches about 1,000. */
#define H5_MOST_EXPANSION 2000

/* confine.c */

bool h5_die_with(pid_t parent, struct hss_error *error);
/* From here on the process can only compute, and use the descriptors that it has. */
bool h5_confine(uint64_t input_bytes, struct hss_error *error);

/* library.c: HDF5's errors, and ISMRMRD's types in HDF5's terms */

bool h5_start(struct hss_error *error);
/* Says what could not be done, and the reason that HDF5 gave. */
void h5_error_set(struct hss_error *error, enum hss_code code, const char *what);
#define h5_fail(...) (h5_error_set(__VA_ARGS__), false)

hid_t h5_acquisition_head_type(void);
hid_t h5_image_head_type(void);
hid_t h5_complex_type(const char *real, const char *imaginary);
/* Selects `count` rows from row `first` on, and returns the space that they fill in memory. */
hid_t h5_select_rows(hid_t space, hsize_t first, hsize_t count);

/* source.c: the file to be read */

struct h5_source {
    const uint8_t *bytes; /* the whole file, mapped */
    size_t size;
    hid_t file, group;
    bool is_fastmri;
    size_t emitted;
};

/* Takes `bytes` and `size`. Refuses a file that points at others, and finds the group to read. */
bool h5_source_open(struct h5_source *source, const char *group, struct hss_error *error);
bool h5_source_has(const struct h5_source *source, const char *name);
/* Negative on failure. */
hid_t h5_source_dataset(const struct h5_source *source, const char *name, struct hss_error *error);
/* Appends a dataset that holds one string. */
bool h5_source_text(const struct h5_source *source, const char *name, struct hss_buffer *text,
                    struct hss_error *error);
/* Writes the stream to standard output and empties it, if enough has gathered or it `is_whole`. */
bool h5_source_emit(struct h5_source *source, struct hss_buffer *stream, bool is_whole,
                    struct hss_error *error);

/* heap.c: variable-length arrays, straight from the file */

#define H5_LONGEST_HEAP_ID 16

struct h5_heap {
    const uint8_t *base; /* from which the file's addresses count */
    size_t size, address_size, length_size;
    uint64_t collection, next_object; /* where the last search ended */
};

/* Returns the type as which to read a variable-length member, to get its place in the heap. */
hid_t h5_heap_open(struct h5_heap *heap, const struct h5_source *source, struct hss_error *error);
size_t h5_heap_count(const uint8_t id[H5_LONGEST_HEAP_ID]);
/* NULL unless the array lies within the file and holds `size` bytes. It is not aligned. */
const void *h5_heap_find(struct h5_heap *heap, const uint8_t id[H5_LONGEST_HEAP_ID], size_t size);

/* The jobs. The readers write an MRD stream to standard output. */

bool h5_read_ismrmrd(struct h5_source *source, struct hss_error *error);
bool h5_read_fastmri(struct h5_source *source, struct hss_error *error);
/* Opens standard output as an HDF5 file. Negative on failure. */
hid_t h5_create_output(struct hss_error *error);
bool h5_write_results(hid_t file, const struct hss_results *views, char *const *names, size_t count,
                      struct hss_error *error);

#endif
