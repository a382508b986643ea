/* Apart from the other readers of results, which the HDF5 helper uses without linking expat. */
#include <stdlib.h>

#include "hssrecon/results.h"

struct hss_header *hss_results_header(const struct hss_results *results, struct hss_error *error)
{
    void *xml = hss_mrd_read_body(results->fd, &results->header, error);
    struct hss_header *header =
        xml ? hss_header_parse(xml, results->header.body_size, error) : NULL;
    free(xml);
    return header;
}
