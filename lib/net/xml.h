/* The little of XML that S3 and STS use. Names are local names; every getter accepts NULL. */
#ifndef REC_NET_XML_H
#define REC_NET_XML_H

#include "base/bytes.h"

typedef struct rec_xml rec_xml;

/* The root element, or NULL unless `text` is one whole document with no DTD. */
rec_xml *rec_xml_parse(rec_view text);
void rec_xml_free(rec_xml *root);

bool rec_xml_is(const rec_xml *element, const char *name);
const rec_xml *rec_xml_child(const rec_xml *parent, const char *name);
/* The next sibling of the same name. */
const rec_xml *rec_xml_next(const rec_xml *element);
/* The text of a child, which lives as long as the root; NULL if it is missing or empty. */
const char *rec_xml_text(const rec_xml *parent, const char *name);

/* Appends <name>text</name>, escaped. */
void rec_buf_add_xml_element(rec_buf *buf, const char *name, const char *text);

#endif
