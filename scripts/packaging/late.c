/* Links what the tools load only when they need it, so that ldd and dpkg-shlibdeps can see it. */
#include <curl/curl.h>
#include <libxml/parser.h>
#include <unicode/uclean.h>

int main(void)
{
    xmlInitParser();
    u_cleanup();
    return curl_version() == NULL;
}
