/* Links what the tools load only when they need it, so that ldd and dpkg-shlibdeps can see it. */
#include <curl/curl.h>
#include <libxml/parser.h>

int main(void)
{
    xmlInitParser();
    return curl_version() == NULL;
}
