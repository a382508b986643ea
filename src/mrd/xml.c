#include "mrd/xml.h"

#include <expat.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/header.h"
#include "hssrecon/mrd.h"

#define BLANKS " \t\r\n"

struct node {
    struct hss_xml_element element;
    struct node *last_child, *allocated_before;
    char *text;
    char name[];
};

struct hss_xml {
    struct node *root, *newest;
};

struct builder {
    XML_Parser parser;
    struct hss_xml *document;
    struct node *open[HSS_XML_MOST_DEPTH];
    size_t depth, count;
    struct hss_buffer text; /* since the last start tag */
    const char *what;
    struct hss_error *error;
    bool refused; /* by us rather than by expat, and `error` says why */
};

static void refuse(struct builder *builder)
{
    builder->refused = true;
    XML_StopParser(builder->parser, XML_FALSE);
}

static bool add_element(struct builder *builder, const char *name)
{
    if (builder->depth == HSS_XML_MOST_DEPTH || builder->count++ == HSS_XML_MOST_ELEMENTS)
        return hss_fail(builder->error, HSS_TOO_LARGE,
                        "%s is past the limit of %d elements, nested %d deep", builder->what,
                        HSS_XML_MOST_ELEMENTS, HSS_XML_MOST_DEPTH);
    struct node *node = calloc(1, sizeof *node + strlen(name) + 1);
    if (!node)
        return hss_fail_errno(builder->error, "cannot hold %s", builder->what);
    node->element.name = memcpy(node->name, name, strlen(name) + 1);
    node->element.text = "";
    node->allocated_before = builder->document->newest;
    builder->document->newest = node;

    struct node *parent = builder->depth > 0 ? builder->open[builder->depth - 1] : NULL;
    if (!parent)
        builder->document->root = node;
    else if (parent->last_child)
        parent->last_child->element.next_sibling = &node->element;
    else
        parent->element.first_child = &node->element;
    if (parent)
        parent->last_child = node;
    builder->open[builder->depth++] = node;
    builder->text.length = 0;
    return true;
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    const char *colon = strrchr(name, ':');
    if (!add_element(context, colon ? colon + 1 : name))
        refuse(context);
}

static void on_text(void *context, const char *text, int length)
{
    struct builder *builder = context;
    if (!builder->refused &&
        !hss_buffer_append(&builder->text, text, (size_t)length, builder->error))
        refuse(builder);
}

static void on_end(void *context, const char *name)
{
    (void)name;
    struct builder *builder = context;
    /* Expat still ends an empty element after it was told to stop at its start. */
    if (builder->refused)
        return;
    struct node *node = builder->open[--builder->depth];
    if (node->last_child || builder->text.length == 0)
        return;
    const char *start = (const char *)builder->text.data, *end = start + builder->text.length;
    start += strspn(start, BLANKS);
    while (end > start && strchr(BLANKS, end[-1]))
        end--;
    node->element.text = node->text = strndup(start, (size_t)(end - start));
    if (!node->text) {
        hss_error_set_errno(builder->error, "cannot hold %s", builder->what);
        refuse(builder);
    }
}

/* Entities are how XML reads other files and multiplies itself, and MRD has no use for them. */
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    struct builder *builder = context;
    hss_error_set(builder->error, HSS_MALFORMED, "%s has a DOCTYPE, which is not allowed",
                  builder->what);
    refuse(builder);
}

/* Teaches expat a one-byte encoding, such as windows-1252. */
static int on_unknown_encoding(void *context, const char *name, XML_Encoding *encoding)
{
    (void)context;
    iconv_t converter = iconv_open("UTF-32LE", name);
    if ((intptr_t)converter == -1)
        return XML_STATUS_ERROR;
    for (size_t byte = 0; byte < HSS_COUNT(encoding->map); byte++) {
        char letter = (char)byte, *in = &letter, *out = (char *)&encoding->map[byte];
        size_t in_left = 1, out_left = sizeof encoding->map[byte];
        if (iconv(converter, &in, &in_left, &out, &out_left) != 0 || out_left != 0)
            encoding->map[byte] = -1;
    }
    iconv_close(converter);
    return XML_STATUS_OK;
}

/* With an `encoding`, expat heeds a byte-order mark but not the declaration. */
static struct hss_xml *build(const char *bytes, size_t length, const char *encoding,
                             const char *what, struct hss_error *error)
{
    struct builder builder = {
        .parser = XML_ParserCreate(encoding),
        .document = hss_alloc(1, sizeof *builder.document, error),
        .text = {.limit = HSS_MRD_MOST_TEXT},
        .what = what,
        .error = error,
    };
    bool ok = (builder.parser && builder.document) ||
              hss_fail(error, HSS_OUT_OF_MEMORY, "cannot hold %s", what);
    if (ok) {
        XML_SetUserData(builder.parser, &builder);
        XML_SetElementHandler(builder.parser, on_start, on_end);
        XML_SetCharacterDataHandler(builder.parser, on_text);
        XML_SetStartDoctypeDeclHandler(builder.parser, on_doctype);
        XML_SetUnknownEncodingHandler(builder.parser, on_unknown_encoding, NULL);
        ok = XML_Parse(builder.parser, bytes, (int)length, XML_TRUE) == XML_STATUS_OK;
        if (!ok && !builder.refused)
            hss_error_set(error, HSS_MALFORMED, "%s is broken at line %lu, column %lu: %s", what,
                          XML_GetCurrentLineNumber(builder.parser),
                          XML_GetCurrentColumnNumber(builder.parser) + 1,
                          XML_ErrorString(XML_GetErrorCode(builder.parser)));
    }
    XML_ParserFree(builder.parser);
    hss_buffer_free(&builder.text);
    if (!ok)
        hss_xml_free(builder.document);
    return ok ? builder.document : NULL;
}

struct hss_xml *hss_xml_parse(const void *bytes, size_t length, const char *what,
                              struct hss_error *error)
{
    if (length > HSS_MRD_MOST_TEXT) {
        hss_error_set(error, HSS_TOO_LARGE, "%s is past the limit of %zu MiB", what,
                      HSS_MRD_MOST_TEXT >> 20);
        return NULL;
    }
    const char *start = bytes, *limit = start + length, *end = limit;
    while (end > start && end[-1] == '\0')
        end--;
    /* In little-endian UTF-16, the first of those NULs was half of the last character. */
    if (end < limit && end - start > 2 && (end - start) % 2 == 1 && end[-2] == '\0')
        end++;
    while (start < end && *start && strchr(BLANKS, *start))
        start++;
    /* Writers declare "ascii", "utf8" or even "utf-16" over UTF-8, so the bytes are heard first. */
    struct hss_xml *document = build(start, (size_t)(end - start), "UTF-8", what, error);
    struct hss_error as_declared;
    return document ? document : build(start, (size_t)(end - start), NULL, what, &as_declared);
}

void hss_xml_free(struct hss_xml *document)
{
    for (struct node *node = document ? document->newest : NULL, *older; node; node = older) {
        older = node->allocated_before;
        free(node->text);
        free(node);
    }
    free(document);
}

const struct hss_xml_element *hss_xml_root(const struct hss_xml *document)
{
    return &document->root->element;
}

static const struct hss_xml_element *first_named(const struct hss_xml_element *element,
                                                 const char *name)
{
    while (element && strcmp(element->name, name) != 0)
        element = element->next_sibling;
    return element;
}

const struct hss_xml_element *hss_xml_child(const struct hss_xml_element *parent, const char *name)
{
    return parent ? first_named(parent->first_child, name) : NULL;
}

const struct hss_xml_element *hss_xml_next(const struct hss_xml_element *element)
{
    return element ? first_named(element->next_sibling, element->name) : NULL;
}

size_t hss_xml_count(const struct hss_xml_element *parent, const char *name)
{
    size_t count = 0;
    for (const struct hss_xml_element *child = hss_xml_child(parent, name); child;
         child = hss_xml_next(child))
        count++;
    return count;
}

const char *hss_xml_text(const struct hss_xml_element *parent, const char *name)
{
    const struct hss_xml_element *child = hss_xml_child(parent, name);
    return child ? child->text : "";
}

/* NULL for a character that stands for itself. */
static const char *escape_of(unsigned char character)
{
    switch (character) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '\t':
    case '\n':
        return NULL;
    default:
        return character < ' ' ? " " : NULL; /* XML has no way to write the other controls */
    }
}

bool hss_xml_put_leaf(struct hss_buffer *xml, const char *name, const char *text,
                      struct hss_error *error)
{
    bool ok = hss_buffer_printf(xml, error, "<%s>", name);
    for (; ok && *text; text++) {
        const char *escape = escape_of((unsigned char)*text);
        ok = hss_buffer_append(xml, escape ? escape : text, escape ? strlen(escape) : 1, error);
    }
    return ok && hss_buffer_printf(xml, error, "</%s>", name);
}
