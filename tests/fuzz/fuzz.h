/* What the libFuzzer targets share. `run` builds and runs them. */
#ifndef HSSRECON_TESTS_FUZZ_H
#define HSSRECON_TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define expect(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition);               \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Bad input is the input's fault, and is explained. `error` must have started out zeroed. */
static inline void expect_explained(const struct hss_error *error)
{
    expect(error->code != HSS_OK && error->code != HSS_INTERNAL && error->message[0] != '\0');
}

/* The input up to its first NUL. The caller frees it. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    expect(text);
    return text;
}

#endif
