#include "net/xml.h"

#include "base/alloc.h"
#include "base/late.h"

#include <ctype.h>
#include <libxml/entities.h>
#include <libxml/parser.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

static void start_libxml(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, REC_XML(xmlInitParser));
}

rec_xml *rec_xml_parse(rec_view text)
{
    /* AWS keeps a slow reply alive with white space, even before the declaration. */
    while (text.size > 0 && isspace(text.data[0]))
        text = rec_view_of(text.data + 1, text.size - 1);
    if (text.size == 0 || text.size > INT_MAX || memmem(text.data, text.size, "<!DOCTYPE", 9))
        return NULL;
    start_libxml();
    int options = XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_NOCDATA |
                  XML_PARSE_IGNORE_ENC;
    xmlDoc *document =
        REC_XML(xmlReadMemory)((const char *)text.data, (int)text.size, NULL, "UTF-8", options);
    xmlNode *root = REC_XML(xmlDocGetRootElement)(document);
    if (!root)
        REC_XML(xmlFreeDoc)(document);
    return (rec_xml *)root;
}

void rec_xml_free(rec_xml *root)
{
    if (root)
        REC_XML(xmlFreeDoc)(((xmlNode *)root)->doc);
}

bool rec_xml_is(const rec_xml *element, const char *name)
{
    const xmlNode *node = (const xmlNode *)element;
    return node && node->type == XML_ELEMENT_NODE && strcmp((const char *)node->name, name) == 0;
}

static const rec_xml *first_named(const xmlNode *node, const char *name)
{
    while (node && !rec_xml_is((const rec_xml *)node, name))
        node = node->next;
    return (const rec_xml *)node;
}

const rec_xml *rec_xml_child(const rec_xml *parent, const char *name)
{
    return parent ? first_named(((const xmlNode *)parent)->children, name) : NULL;
}

const rec_xml *rec_xml_next(const rec_xml *element)
{
    const xmlNode *node = (const xmlNode *)element;
    return node ? first_named(node->next, (const char *)node->name) : NULL;
}

const char *rec_xml_text(const rec_xml *parent, const char *name)
{
    const xmlNode *child = (const xmlNode *)rec_xml_child(parent, name);
    const xmlNode *text = child ? child->children : NULL;
    return text && text->type == XML_TEXT_NODE && !text->next ? (const char *)text->content : NULL;
}

void rec_buf_add_xml_element(rec_buf *buf, const char *name, const char *text)
{
    start_libxml();
    xmlChar *escaped = rec_allocated(REC_XML(xmlEncodeSpecialChars)(NULL, (const xmlChar *)text));
    rec_buf_printf(buf, "<%s>%s</%s>", name, (const char *)escaped, name);
    free(escaped);
}
