/* A bounded XML document as a tree of elements, without attributes or namespaces. */
#ifndef HSSRECON_MRD_XML_H
#define HSSRECON_MRD_XML_H

#include "hssrecon/memory.h"

struct hss_xml;

struct hss_xml_element {
    const char *name; /* without its prefix */
    const char *text; /* trimmed; "" in an element that has children */
    const struct hss_xml_element *first_child, *next_sibling;
};

/* `what` names the document in errors, which never quote its text. */
struct hss_xml *hss_xml_parse(const void *bytes, size_t length, const char *what,
                              struct hss_error *error);
void hss_xml_free(struct hss_xml *document);
const struct hss_xml_element *hss_xml_root(const struct hss_xml *document);

/* These take NULL for an element that is missing, so that calls can be chained. */
const struct hss_xml_element *hss_xml_child(const struct hss_xml_element *parent, const char *name);
/* The next sibling of the same name. */
const struct hss_xml_element *hss_xml_next(const struct hss_xml_element *element);
size_t hss_xml_count(const struct hss_xml_element *parent, const char *name);
/* The first such child's text, or "". */
const char *hss_xml_text(const struct hss_xml_element *parent, const char *name);

/* Appends an element whose text stays text. */
bool hss_xml_put_leaf(struct hss_buffer *xml, const char *name, const char *text,
                      struct hss_error *error);

#endif
