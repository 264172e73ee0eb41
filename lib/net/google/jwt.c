#include "net/google/tokens.h"

#include "base/alloc.h"
#include "base/text.h"
#include "json/json.h"

#include <openssl/evp.h>
#include <openssl/pem.h>

#define LIFETIME_SECONDS 3600

static void add_base64url(rec_buf *jwt, rec_view bytes)
{
    size_t start = jwt->size;
    rec_buf_add_base64(jwt, bytes);
    while (jwt->size > start && jwt->data[jwt->size - 1] == '=')
        jwt->size--;
    for (size_t i = start; i < jwt->size; i++)
        if (jwt->data[i] == '+' || jwt->data[i] == '/')
            jwt->data[i] = jwt->data[i] == '+' ? '-' : '_';
}

static bool add_signature(rec_buf *jwt, const char *pem)
{
    BIO *input = rec_allocated(BIO_new_mem_buf(pem, -1));
    char no_passphrase[] = ""; /* or OpenSSL would ask the terminal for one */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, no_passphrase);
    EVP_MD_CTX *signer = rec_allocated(EVP_MD_CTX_new());
    uint8_t signature[2048];
    size_t size = sizeof signature;
    bool is_signed = key && EVP_PKEY_base_id(key) == EVP_PKEY_RSA &&
                     EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
                     EVP_DigestSign(signer, signature, &size, jwt->data, jwt->size) == 1;
    if (is_signed) {
        rec_buf_add_byte(jwt, '.');
        add_base64url(jwt, rec_view_of(signature, size));
    }
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(key);
    BIO_free(input);
    return is_signed;
}

rec_status rec_google_add_assertion(rec_buf *jwt, json_object *key_file, time_t now, rec_error *err)
{
    const char *account = rec_json_text(key_file, "client_email");
    const char *pem = rec_json_text(key_file, "private_key");
    const char *key_id = rec_json_text(key_file, "private_key_id");
    if (!account || !pem)
        return rec_fail(err, REC_IO, "it lacks client_email or private_key");

    json_object *header = rec_json_object(), *claims = rec_json_object();
    rec_json_set_text(header, "alg", "RS256");
    rec_json_set_text(header, "typ", "JWT");
    if (key_id)
        rec_json_set_text(header, "kid", key_id);
    rec_json_set_text(claims, "iss", account);
    rec_json_set_text(claims, "aud", REC_GOOGLE_TOKEN_URL);
    rec_json_set_text(claims, "scope", "https://www.googleapis.com/auth/cloud-platform");
    rec_json_set_count(claims, "iat", (uint64_t)now);
    rec_json_set_count(claims, "exp", (uint64_t)now + LIFETIME_SECONDS);
    add_base64url(jwt, rec_view_text(rec_json_line(header)));
    rec_buf_add_byte(jwt, '.');
    add_base64url(jwt, rec_view_text(rec_json_line(claims)));
    json_object_put(header);
    json_object_put(claims);
    return add_signature(jwt, pem) ? REC_OK
                                   : rec_fail(err, REC_IO, "its private_key is no RSA key in PEM");
}
