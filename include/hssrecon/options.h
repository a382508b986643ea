/* A job's options. One table serves query strings, the command line and JSON parameters. */
#ifndef HSSRECON_OPTIONS_H
#define HSSRECON_OPTIONS_H

#include <jansson.h>

#include "hssrecon/evaluate.h"

/* In bytes of UTF-8, without the final NUL. */
#define HSS_OPTION_TEXT_LIMIT 1024

struct hss_undersample {
    enum hss_pattern pattern;
    double acceleration; /* 0 leaves the scan as it is */
};

/* What to do with a line that comes twice with every counter equal. */
enum hss_duplicates {
    HSS_DUPLICATES_REFUSE,
    HSS_DUPLICATES_AVERAGE,
    HSS_DUPLICATES_FIRST,
    HSS_DUPLICATES_LAST,
    HSS_DUPLICATES_COUNT,
};

/* What says where the centre of k-space is. */
enum hss_centre {
    HSS_CENTRE_CHECK, /* the header, unless the data plainly contradict it */
    HSS_CENTRE_HEADER,
    HSS_CENTRE_USER, /* idx.user[5] and [6] */
    HSS_CENTRE_PEAK,
    HSS_CENTRE_COUNT,
};

/* What to do where the header's counts and limits are at odds with the acquisitions. */
enum hss_trust {
    HSS_TRUST_CHECK,
    HSS_TRUST_DATA,
    HSS_TRUST_COUNT,
};

/* Plain data, so that it can be copied. Start from hss_options_init. */
struct hss_options {
    struct hss_recon_settings recon;
    enum hss_priority priority;
    char label[HSS_OPTION_TEXT_LIMIT + 1];
    struct hss_undersample undersample;
    bool complex_images, kspace;                /* the views that are written on request */
    char hdf5_group[HSS_OPTION_TEXT_LIMIT + 1]; /* empty to find it in the file */
    bool whiten;
    enum hss_duplicates duplicates;
    enum hss_centre centre;
    enum hss_trust trust;
};

extern const char *const hss_priority_names[HSS_PRIORITY_COUNT];

enum hss_option_type {
    HSS_OPTION_CHOICE,
    HSS_OPTION_BOOLEAN,
    HSS_OPTION_INTEGER,
    HSS_OPTION_REAL,
    HSS_OPTION_TEXT,
    HSS_OPTION_UNDERSAMPLE, /* `none`, or a pattern and an acceleration, as in `radial:6` */
};

struct hss_option {
    const char *name, *help;
    enum hss_option_type type;
    size_t offset;           /* in struct hss_options */
    double minimum, maximum; /* of a number or an acceleration; both are allowed */
    const char *const *choices;
    size_t choice_count;
};

extern const struct hss_option hss_option_table[];
extern const size_t hss_option_count;

void hss_options_init(struct hss_options *options);

/* NULL if there is none of that name. */
const struct hss_option *hss_option_find(const char *name);

/* These fail with HSS_BAD_OPTION and a message in ASCII that names the option and never quotes its
 * value; that option is then as it was. A NULL value is empty text, which is true for a boolean. */
bool hss_options_set(struct hss_options *options, const char *name, const char *value,
                     struct hss_error *error);
/* The value is a string, number or boolean. */
bool hss_options_set_json(struct hss_options *options, const char *name, const json_t *value,
                          struct hss_error *error);
/* Sets each member of an object, such as one from hss_options_to_json. */
bool hss_options_from_json(struct hss_options *options, const json_t *object,
                           struct hss_error *error);

/* Holds settings from elsewhere to the options' ranges. */
bool hss_settings_check(const struct hss_recon_settings *settings, struct hss_error *error);

/* The caller owns these, which are NULL when memory runs out. */
json_t *hss_options_to_json(const struct hss_options *options);
/* A JSON Schema with the option's type, range or choices, default and description. */
json_t *hss_option_schema(const struct hss_option *option);

/* What the option accepts, in words, such as "an integer from 0 to 16". */
void hss_option_describe(const struct hss_option *option, char *text, size_t size);

#endif
