/* HDF5 keeps each acquisition's samples as an object in its global heap. The library copies every
 * one three times, and allocates whatever length the file declares. Here a conversion that does
 * nothing hands us each object's place instead, and we look it up in the mapping.
 *
 * The layout is that of "Global Heap" in the HDF5 File Format Specification:
 *   id          count of elements (4), address of the collection, index of the object (4)
 *   collection  "GCOL", version 1, 3 reserved, size; then objects
 *   object      index (2), references (2), 4 reserved, size; then data
 * Heads and data are padded to 8 bytes. Index 0 is the free space at a collection's end. */
#include <string.h>

#include "h5/helper/helper.h"

#define COUNT_SIZE 4
#define INDEX_SIZE 4
#define SIZE_AT 8
#define HEAD_SIZE 16 /* of a collection and of an object, for sizes of up to 8 bytes */
#define ALIGNMENT 8
#define SIGNATURE "GCOL\1"

static uint64_t number_at(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number |= (uint64_t)bytes[i] << (8 * i);
    return number;
}

static herr_t keep_id(hid_t from, hid_t to, H5T_cdata_t *conversion, size_t count, size_t stride,
                      size_t background_stride, void *elements, void *background, hid_t transfer)
{
    (void)count, (void)stride, (void)background_stride, (void)elements, (void)background;
    (void)transfer;
    return conversion->command != H5T_CONV_INIT || H5Tget_size(from) == H5Tget_size(to) ? 0 : -1;
}

hid_t h5_heap_open(struct h5_heap *heap, const struct h5_source *source, struct hss_error *error)
{
    hid_t creation = H5Fget_create_plist(source->file);
    hsize_t user_block = 0;
    *heap = (struct h5_heap){0};
    if (H5Pget_userblock(creation, &user_block) < 0 || user_block > source->size ||
        H5Pget_sizes(creation, &heap->address_size, &heap->length_size) < 0 ||
        heap->address_size > sizeof(uint64_t) || heap->length_size > sizeof(uint64_t)) {
        hss_error_set(error, HSS_UNSUPPORTED, "the HDF5 file's addresses are wider than 64 bits");
        return H5I_INVALID_HID;
    }
    heap->base = source->bytes + user_block;
    heap->size = source->size - user_block;
    hid_t id = H5Tcreate(H5T_OPAQUE, COUNT_SIZE + heap->address_size + INDEX_SIZE);
    if (H5Tregister(H5T_PERS_SOFT, "heap id", H5Tvlen_create(H5T_NATIVE_FLOAT), id, keep_id) >= 0)
        return id;
    h5_error_set(error, HSS_INTERNAL, "cannot register a conversion with HDF5");
    return H5I_INVALID_HID;
}

size_t h5_heap_count(const uint8_t id[H5_LONGEST_HEAP_ID])
{
    return number_at(id, COUNT_SIZE);
}

/* 0 unless a whole collection lies there. */
static uint64_t collection_end(const struct h5_heap *heap, uint64_t collection)
{
    if (hss_size_add(collection, HEAD_SIZE) > heap->size ||
        memcmp(heap->base + collection, SIGNATURE, strlen(SIGNATURE)) != 0)
        return 0;
    uint64_t size = number_at(heap->base + collection + SIZE_AT, heap->length_size);
    return size <= heap->size - collection ? collection + size : 0;
}

static const void *search(struct h5_heap *heap, uint64_t object, uint64_t end, uint64_t index,
                          size_t wanted_size)
{
    while (object + HEAD_SIZE <= end) {
        const uint8_t *head = heap->base + object;
        uint64_t found = number_at(head, sizeof(uint16_t));
        uint64_t size = number_at(head + SIZE_AT, heap->length_size);
        if (found == 0 || size > end - object - HEAD_SIZE)
            break;
        object += HEAD_SIZE + hss_size_round_up(size, ALIGNMENT);
        if (found == index) {
            heap->next_object = object;
            return size == wanted_size ? head + HEAD_SIZE : NULL;
        }
    }
    return NULL;
}

const void *h5_heap_find(struct h5_heap *heap, const uint8_t id[H5_LONGEST_HEAP_ID], size_t size)
{
    uint64_t collection = number_at(id + COUNT_SIZE, heap->address_size);
    uint64_t index = number_at(id + COUNT_SIZE + heap->address_size, INDEX_SIZE);
    uint64_t end = collection_end(heap, collection);
    if (end == 0)
        return NULL;
    /* Objects are nearly always wanted in the order in which they lie. */
    const void *data =
        collection == heap->collection ? search(heap, heap->next_object, end, index, size) : NULL;
    heap->collection = collection;
    return data ? data : search(heap, collection + HEAD_SIZE, end, index, size);
}
