/* What the stream's parser and writer agree on. */
#ifndef HSSRECON_MRD_WIRE_H
#define HSSRECON_MRD_WIRE_H

#include "hssrecon/mrd.h"

#define MRD_ID_SIZE sizeof(uint16_t)
#define MRD_CONFIG_NAME_SIZE ((size_t)1024)

/* Heads and samples are copied as they lie in memory. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "MRD streams are little-endian");
_Static_assert(sizeof(ISMRMRD_AcquisitionHeader) == 340, "libismrmrd's struct is the wire's");
_Static_assert(sizeof(ISMRMRD_ImageHeader) == 198, "libismrmrd's struct is the wire's");

static inline size_t hss_mrd_trajectory_size(const ISMRMRD_AcquisitionHeader *head)
{
    return sizeof(float) * head->number_of_samples * head->trajectory_dimensions;
}

static inline size_t hss_mrd_samples_size(const ISMRMRD_AcquisitionHeader *head)
{
    return sizeof(float complex) * head->number_of_samples * head->active_channels;
}

/* Refuses compressed samples, and counts past the limits. */
bool hss_mrd_check_acquisition(const ISMRMRD_AcquisitionHeader *head, struct hss_error *error);

#endif
