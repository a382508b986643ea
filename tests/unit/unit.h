/* cmocka, with the headers that it needs before it. */
#ifndef HSSRECON_TESTS_UNIT_H
#define HSSRECON_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* Unlike cmocka's assertions, these show analysers that a failed test does not go on. */
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s", #condition);                                                            \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* For a call that reports to a local `struct hss_error error`. */
#define require_ok(call)                                                                           \
    do {                                                                                           \
        if (!(call)) {                                                                             \
            fail_msg("%s: %s", #call, error.message);                                              \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#endif
