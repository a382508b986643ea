#include <unistd.h>

#include "hssrecon/file.h"
#include "unit/unit.h"

static void removing_a_tree_spares_what_its_links_point_at(void **state)
{
    (void)state;
    struct hss_error error;
    char root[] = "/tmp/hssrecon-test-XXXXXX", kept[PATH_MAX], tree[PATH_MAX], link[PATH_MAX];
    require(mkdtemp(root));
    require_ok(hss_path_join(kept, root, "kept", &error));
    require_ok(hss_path_join(tree, root, "tree", &error));
    require_ok(hss_path_join(link, tree, "link", &error));
    require_ok(hss_file_replace(kept, "old", 3, &error));
    require_ok(hss_file_replace(kept, "newer", 5, &error));
    require_ok(hss_directory_make(tree, &error));
    require(symlink(root, link) == 0);

    require_ok(hss_path_remove(tree, &error));
    require_ok(hss_path_remove(tree, &error));
    assert_int_not_equal(access(tree, F_OK), 0);
    struct hss_buffer contents = {.limit = 5};
    require_ok(hss_file_read(kept, &contents, &error));
    assert_string_equal((char *)contents.data, "newer");

    hss_buffer_free(&contents);
    require_ok(hss_path_remove(root, &error));
    assert_false(hss_file_read(kept, &contents, &error));
    assert_int_equal(error.code, HSS_NOT_FOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(removing_a_tree_spares_what_its_links_point_at),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
