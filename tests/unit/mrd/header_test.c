#include "hssrecon/header.h"

#include <string.h>

#include "unit/unit.h"

#define SPACE(x) "<encodedSpace><matrixSize><y>8</y><x>" x "</x></matrixSize></encodedSpace>"
#define HEADER(x, more) "<ismrmrdHeader><encoding>" SPACE(x) "</encoding>" more "</ismrmrdHeader>"
#define PATIENT(name) "<subjectInformation><patientName>" name "</patientName></subjectInformation>"
#define DECLARED(encoding) "<?xml version='1.0' encoding='" encoding "'?>\r\n"
#define UTF8_NAME "M\xc3\xbcller"

static struct hss_error error;

static const char full[] =
    "<m:ismrmrdHeader xmlns:m='http://www.ismrm.org/ISMRMRD'>"
    "<m:sequenceParameters><m:TE>2.5</m:TE><m:TR>9</m:TR><m:TE>5</m:TE></"
    "m:sequenceParameters>"
    "<m:encoding><m:trajectory> Spiral </m:trajectory>"
    "<m:parallelImaging><m:interleavingDimension>repetition</m:interleavingDimension>"
    "<m:calibrationMode>interleaved</m:calibrationMode><m:accelerationFactor>"
    "<m:kspace_encoding_step_1>3</m:kspace_encoding_step_1></m:accelerationFactor>"
    "</m:parallelImaging>"
    "<m:encodingLimits><m:slice><m:maximum>4</m:maximum></m:slice></"
    "m:encodingLimits>" SPACE("\n35.9996\n") "</m:encoding><m:encoding>" SPACE(
        "1e2") "</m:encoding>"
               "<m:experimentalConditions><m:H1resonanceFrequency_Hz>139859570390848"
               "</m:H1resonanceFrequency_Hz></m:experimentalConditions>"
               "<m:acquisitionSystemInformation><m:systemFieldStrength_T>n/a</"
               "m:systemFieldStrength_T>"
               "<m:receiverChannels>1</m:receiverChannels>"
               "<m:coilLabel><m:coilNumber>7</m:coilNumber><m:coilName><![CDATA[A&B]]></"
               "m:coilName>"
               "</m:coilLabel></m:acquisitionSystemInformation>"
               "<m:measurementInformation><m:measurementDependency><m:measurementID>old</"
               "m:measurementID>"
               "<m:dependencyType>Noise</m:dependencyType></m:measurementDependency>"
               "<m:measurementID>n<!-- comment "
               "-->ew</m:measurementID></m:measurementInformation>" PATIENT(
                   "O&apos;Neil &lt;1&gt;") "</m:ismrmrdHeader>";

static struct hss_header *parse(const void *xml, size_t length)
{
    struct hss_header *header = hss_header_parse(xml, length, &error);
    require_ok(header);
    return header;
}

static void reads_any_order_and_prefix(void **state)
{
    (void)state;
    struct hss_header *header = parse(full, sizeof full);
    const struct hss_encoding *first = &header->encodings[0];
    assert_int_equal(header->encoding_count, 2);
    assert_memory_equal(first->recon.matrix, ((size_t[]){36, 8, 1}), sizeof first->recon.matrix);
    assert_string_equal(first->trajectory, "spiral");
    assert_true(first->acceleration[0] == 3 && first->acceleration[1] == 1);
    assert_int_equal(first->calibration, HSS_CALIBRATION_INTERLEAVED);
    assert_int_equal(first->interleaving, HSS_REPETITION);
    assert_true(first->limits[HSS_SLICE].present && !first->limits[HSS_SLICE].has_center);
    assert_false(first->limits[HSS_STEP_1].present);
    assert_int_equal(header->encodings[1].encoded.matrix[0], 100);
    assert_string_equal(header->encodings[1].trajectory, "cartesian");
    assert_true(header->frequency_hz == 139859570390848.0 && header->system.field_strength_t == 0);
    assert_true(header->sequence.te_ms.count == 2 && header->sequence.te_ms.values[1] == 5);
    assert_string_equal(header->system.coils[0].name, "A&B");
    assert_string_equal(header->measurement.id, "new");
    assert_string_equal(header->measurement.dependencies[0].measurement_id, "old");
    assert_string_equal(header->study.uid, "");
    hss_header_free(header);
}

static void expect_name(const void *xml, size_t length)
{
    struct hss_header *header = parse(xml, length);
    assert_string_equal(header->patient.name, UTF8_NAME);
    hss_header_free(header);
}

static void reads_text_as_it_is_saved(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "\xef\xbb\xbf" DECLARED("utf-8") HEADER("8", PATIENT(UTF8_NAME)),
        "\n  " DECLARED("utf8") HEADER("8", PATIENT(UTF8_NAME)),
        DECLARED("utf-16") HEADER("8", PATIENT(UTF8_NAME)),
        DECLARED("ascii") HEADER("8", PATIENT("M&#252;ller")),
        DECLARED("ISO-8859-1") HEADER("8", PATIENT("M\xfcller")),
        DECLARED("windows-1252") HEADER("8", PATIENT("M\xfcller")),
    };
    for (size_t i = 0; i < HSS_COUNT(forms); i++)
        for (size_t nuls = 0; nuls < 2; nuls++)
            expect_name(forms[i], strlen(forms[i]) + nuls);

    static const char latin[] = DECLARED("utf-8") HEADER("8", PATIENT("M\xfcller"));
    for (size_t high = 0; high < 2; high++) {
        char wide[2 + 2 * sizeof latin] = {0};
        wide[high] = '\xfe';
        wide[!high] = '\xff';
        for (size_t i = 0; i < sizeof latin; i++)
            wide[2 + 2 * i + !high] = latin[i];
        for (size_t nuls = 0; nuls <= 2; nuls++)
            expect_name(wide, sizeof wide - 2 + nuls);
    }
}

static void expect_refusal(const char *xml, enum hss_code code, const char *words)
{
    assert_null(hss_header_parse(xml, strlen(xml), &error));
    if (error.code != code || !strstr(error.message, words) || strstr(error.message, "Secret"))
        fail_msg("expected '%s', not '%s'", words, error.message);
}

static void names_each_fault(void **state)
{
    (void)state;
    expect_refusal("", HSS_MALFORMED, "no element");
    expect_refusal(HEADER("8", "\n" PATIENT("Secret & Co")), HSS_MALFORMED, "line 2");
    expect_refusal("<!DOCTYPE a [<!ENTITY b 'c'>]>" HEADER("8", ""), HSS_MALFORMED, "DOCTYPE");
    expect_refusal("<html/>", HSS_MALFORMED, "root");
    expect_refusal("<ismrmrdHeader/>", HSS_MALFORMED, "<encoding> of <ismrmrdHeader> is missing");
    expect_refusal(HEADER("8", "<encoding/>"), HSS_MALFORMED, "<encodedSpace>");
    expect_refusal(HEADER("Secret", ""), HSS_MALFORMED, "<x> of <matrixSize> is not a number");
    expect_refusal(HEADER("nan", ""), HSS_MALFORMED, "not a number");
    expect_refusal(HEADER("1,024", ""), HSS_MALFORMED, "not a number");
    expect_refusal(HEADER("35.5", ""), HSS_MALFORMED, "whole");
    expect_refusal(HEADER("-8", ""), HSS_MALFORMED, "negative");
    expect_refusal(HEADER("0", ""), HSS_MALFORMED, "zero");
    expect_refusal(HEADER("8</x><x>9", ""), HSS_MALFORMED, "twice");
    expect_refusal(HEADER("65536", ""), HSS_TOO_LARGE, "65535");
}

static void expect_too_many(const char *element, size_t count)
{
    struct hss_buffer xml = {.limit = SIZE_MAX};
    require_ok(hss_buffer_printf(&xml, &error, "<ismrmrdHeader>"));
    for (size_t i = 0; i < count; i++)
        require_ok(hss_buffer_append(&xml, element, strlen(element), &error));
    require_ok(hss_buffer_printf(&xml, &error, "</ismrmrdHeader>"));
    expect_refusal((char *)xml.data, HSS_TOO_LARGE, "limit");
    hss_buffer_free(&xml);
}

static void holds_to_its_limits(void **state)
{
    (void)state;
    expect_too_many("<a>", HSS_XML_MOST_DEPTH);
    expect_too_many("<a/>", HSS_XML_MOST_ELEMENTS);
    expect_too_many("<encoding>" SPACE("8") "</encoding>", HSS_HEADER_MOST_ENCODINGS + 1);
}

static void reads_what_it_writes(void **state)
{
    (void)state;
    const struct hss_encoding encoding = {
        .encoded = {{64, 30, 2}, {0.5, 300, 5}},
        .recon = {{32, 30, 2}, {0.25, 300, 5}},
        .limits = {[HSS_STEP_1] = {true, true, 2, 29, 15}},
    };
    struct hss_header *original = parse(full, sizeof full);
    for (size_t carries_over = 0; carries_over < 2; carries_over++) {
        struct hss_buffer xml = {.limit = SIZE_MAX};
        require_ok(carries_over ? hss_header_reformat(&xml, original, &encoding, 4, &error)
                                : hss_header_format(&xml, &encoding, 4, &error));
        struct hss_header *header = parse(xml.data, xml.length);
        assert_int_equal(header->encoding_count, 1);
        assert_memory_equal(&header->encodings->encoded, &encoding.encoded,
                            sizeof encoding.encoded);
        assert_memory_equal(&header->encodings->recon, &encoding.recon, sizeof encoding.recon);
        assert_int_equal(header->encodings->limits[HSS_STEP_1].minimum, 2);
        assert_true(header->system.channels == 4 && header->system.coil_count == 0);
        assert_string_equal(header->patient.name, carries_over ? "O'Neil <1>" : "");
        assert_string_equal(header->encodings->trajectory, carries_over ? "spiral" : "cartesian");
        hss_header_free(header);
        hss_buffer_free(&xml);
    }
    hss_header_free(original);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_any_order_and_prefix), cmocka_unit_test(reads_text_as_it_is_saved),
        cmocka_unit_test(names_each_fault),           cmocka_unit_test(holds_to_its_limits),
        cmocka_unit_test(reads_what_it_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
