#include "server/tokens.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hssrecon/file.h"
#include "unit/unit.h"

#define ONE "0123456789abcdef"
#define TWO "fedcba9876543210"

static bool read_text(struct tokens *tokens, const char *text, struct hss_error *error)
{
    char path[32];
    int fd = memfd_create("tokens", MFD_CLOEXEC);
    require(fchmod(fd, 0600) == 0 && hss_write_all(fd, text, strlen(text), error));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    bool ok = hss_tokens_read(tokens, path, error);
    close(fd);
    return ok;
}

static void each_token_has_its_role(void **state)
{
    (void)state;
    struct tokens tokens = {0};
    struct hss_error error;
    require_ok(read_text(&tokens, "\xEF\xBB\xBF# site\r\n\r\nsubmit " ONE " # MR 1\r\n Read\t" TWO,
                         &error));
    assert_int_equal(hss_tokens_role(&tokens, ONE), ROLE_SUBMIT);
    assert_int_equal(hss_tokens_role(&tokens, TWO), ROLE_READ);
    assert_int_equal(hss_tokens_role(&tokens, ONE "0"), ROLE_NONE);
    assert_int_equal(hss_tokens_role(&tokens, ""), ROLE_NONE);
    hss_tokens_free(&tokens);
}

static void a_doubtful_file_is_refused_without_quoting_it(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "no token"},
        {ONE, "line 1: expected"},
        {ONE " submit", "line 1: expected"},
        {"none " ONE, "line 1: expected"},
        {"read " ONE " " TWO, "line 1: expected"},
        {"\nread short", "line 2: a token needs"},
        {"read " ONE "\nsubmit " ONE, "line 2: this token"},
    };
    for (size_t i = 0; i < HSS_COUNT(cases); i++) {
        struct tokens tokens = {0};
        struct hss_error error;
        require(!read_text(&tokens, cases[i][0], &error));
        if (!strstr(error.message, cases[i][1]) || strstr(error.message, ONE))
            fail_msg("%s: %s", cases[i][0], error.message);
        hss_tokens_free(&tokens);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_token_has_its_role),
        cmocka_unit_test(a_doubtful_file_is_refused_without_quoting_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
