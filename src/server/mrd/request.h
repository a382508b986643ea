/* What a client asks for in the messages before its data. */
#ifndef HSSRECON_SERVER_MRD_REQUEST_H
#define HSSRECON_SERVER_MRD_REQUEST_H

#include "hssrecon/mrd.h"
#include "hssrecon/options.h"

struct hss_mrd_request {
    struct hss_options options;
    bool asks_for_noise; /* Gadgetron's client, on a connection where any text would abort it */
    char ignored[256];   /* the names of parameters that are not our options */
};

void hss_mrd_request_init(struct hss_mrd_request *request);

bool hss_mrd_is_parameters(const char *text);

/* Takes the text of a config name, a config text or a text message. Clients were written for other
 * servers, so whatever does not name one of our methods or options is passed over. Fails on broken
 * JSON, or a bad value for one of our options. */
bool hss_mrd_request_read(struct hss_mrd_request *request, enum hss_mrd_id id, const char *text,
                          struct hss_error *error);

/* A constant string. */
const char *hss_mrd_answer_query(const char *query);

#endif
