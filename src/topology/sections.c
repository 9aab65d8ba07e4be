/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "sections.h"

#include <ctype.h>
#include <ini.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define TORUS_SECTIONS_HOST_CHARS \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

/* Long comments fit, and a file of another kind is refused at once. */
#define TORUS_SECTIONS_LINE_MAX 4096


typedef struct {
    FILE *stream;
    unsigned line;
    torus_sections_t *sections;
    torus_section_t *current;
    torus_fabric_error_t *error;
    bool ok;
} torus_sections_reader_t;


static const char *const torus_key_names[] = {[TORUS_KEY_DIMS]    = "dims",
                                              [TORUS_KEY_WRAP]    = "wrap",
                                              [TORUS_KEY_NETWORK] = "network",
                                              [TORUS_KEY_PORTS]   = "ports",
                                              [TORUS_KEY_AT]      = "at"};


bool torus_fabric_fail(torus_fabric_error_t *error, unsigned line,
                       const char *format, ...)
{
    va_list args;

    error->line = line;
    va_start(args, format);
    vsnprintf(error->cause, sizeof(error->cause), format, args);
    va_end(args);
    return false;
}

/* Takes off blanks, and quotes round the whole. */
static char *torus_sections_trim(char *text)
{
    size_t length;

    while (isspace((unsigned char)*text)) {
        ++text;
    }

    length = strlen(text);
    while ((length > 0) && isspace((unsigned char)text[length - 1])) {
        --length;
    }

    if ((length >= 2) && strchr("\"'", text[0]) &&
        (text[length - 1] == text[0])) {
        ++text;
        length -= 2;
    }

    text[length] = '\0';
    return text;
}

bool torus_fabric_is_host_name(const char *name)
{
    size_t length = strlen(name);

    return isalnum((unsigned char)name[0]) &&
           (length < sizeof(torus_node_name_t)) &&
           (strspn(name, TORUS_SECTIONS_HOST_CHARS) == length);
}

static bool torus_sections_begin_node(torus_sections_reader_t *reader,
                                      const char *name)
{
    torus_sections_t *sections = reader->sections;
    size_t length              = strlen(name);

    if (!torus_fabric_is_host_name(name)) {
        return torus_fabric_fail(
                reader->error, reader->line,
                "'%s' is not a host name (up to 63 letters, digits, dots and dashes)",
                name);
    } else if (sections->count == TORUS_MAX_NODES) {
        return torus_fabric_fail(reader->error, reader->line,
                                 "a torus has at most %d nodes",
                                 TORUS_MAX_NODES);
    }

    reader->current       = &sections->nodes[sections->count++];
    reader->current->line = reader->line;
    memcpy(reader->current->name, name, length);
    return true;
}

/* inih tells nothing of an empty or repeated section, and cuts long names
 * short, so headings are read here. */
static bool torus_sections_begin(torus_sections_reader_t *reader, char *heading)
{
    torus_section_t *fabric = &reader->sections->fabric;
    char *end               = strchr(heading, ']');
    char *title, *letter;

    if ((end == NULL) || (end[1] != '\0')) {
        return torus_fabric_fail(reader->error, reader->line,
                                 "a heading must end its line with ']'");
    }

    *end  = '\0';
    title = torus_sections_trim(heading + 1);
    for (letter = title; *letter != '\0'; ++letter) {
        *letter = (char)tolower((unsigned char)*letter);
    }

    if (!strncmp(title, "node", 4) && isblank((unsigned char)title[4])) {
        return torus_sections_begin_node(reader,
                                         torus_sections_trim(title + 4));
    } else if (strcmp(title, "fabric") != 0) {
        return torus_fabric_fail(
                reader->error, reader->line,
                "unknown section [%s]; there are [fabric] and [node NAME]",
                title);
    } else if (fabric->line != 0) {
        return torus_fabric_fail(reader->error, reader->line,
                                 "[fabric] is already on line %u",
                                 fabric->line);
    }

    fabric->line    = reader->line;
    reader->current = fabric;
    return true;
}

/* Reads up to any kind of line end. Returns false for what is not text. */
static bool torus_sections_read_line(FILE *stream, char *line, size_t max)
{
    size_t length = 0;
    int c;

    while (((c = getc(stream)) != EOF) && (c != '\n') && (c != '\r')) {
        if ((c == '\0') || (length == (max - 1))) {
            line[0] = '\0';
            return false;
        }

        line[length++] = (char)c;
    }

    if ((c == '\r') && ((c = getc(stream)) != '\n')) {
        ungetc(c, stream);
    }

    line[length] = '\0';
    return true;
}

static void torus_sections_blank_out(char *line, const char *invisible)
{
    while ((line = strstr(line, invisible)) != NULL) {
        memset(line, ' ', strlen(invisible));
    }
}

/* Passes inih one line, without the comment and without the indent, which it
 * would take for a continuation. */
static char *torus_sections_next_line(char *buffer, int size, void *arg)
{
    torus_sections_reader_t *reader = arg;
    char line[TORUS_SECTIONS_LINE_MAX];
    char *text = line;
    bool whole;

    if (!reader->ok || feof(reader->stream) || ferror(reader->stream)) {
        return NULL;
    }

    ++reader->line;
    whole = torus_sections_read_line(reader->stream, line, sizeof(line));
    torus_sections_blank_out(line, "\xef\xbb\xbf"); /* A byte order mark */
    torus_sections_blank_out(line, "\xc2\xa0");     /* A no-break space */

    text[strcspn(text, ";#")] = '\0';
    text                      = torus_sections_trim(text);
    buffer[0]                 = '\0';
    if (!whole || (strlen(text) >= (size_t)size)) {
        reader->ok = torus_fabric_fail(
                reader->error, reader->line,
                "the line is too long, or not plain text; save the file as UTF-8");
    } else if (text[0] == '[') {
        reader->ok = torus_sections_begin(reader, text);
    } else {
        memcpy(buffer, text, strlen(text) + 1);
    }

    return buffer;
}

static bool torus_sections_set(torus_sections_reader_t *reader, const char *key,
                               char *text)
{
    bool is_fabric = reader->current == &reader->sections->fabric;
    unsigned index = is_fabric ? TORUS_KEY_DIMS : TORUS_KEY_PORTS;
    unsigned last  = is_fabric ? TORUS_KEY_PORTS : TORUS_KEY_AT;
    torus_value_t *value;

    if (reader->current == NULL) {
        return torus_fabric_fail(reader->error, reader->line,
                                 "'%s' comes before any section", key);
    }

    while (strcasecmp(key, torus_key_names[index]) != 0) {
        if (index++ == last) {
            return torus_fabric_fail(
                    reader->error, reader->line, "unknown key '%s'; %s", key,
                    is_fabric ? "[fabric] takes dims, ports, wrap and network"
                              : "a node takes at and ports");
        }
    }

    value = &reader->current->values[index];
    if (value->text != NULL) {
        return torus_fabric_fail(reader->error, reader->line,
                                 "'%s' is already set on line %u", key,
                                 value->line);
    }

    value->line = reader->line;
    value->text = strdup(torus_sections_trim(text));
    return (value->text != NULL) ||
           torus_fabric_fail(reader->error, 0, "out of memory");
}

static int torus_sections_on_key(void *arg, const char *section,
                                 const char *key, const char *value)
{
    torus_sections_reader_t *reader = arg;
    char text[TORUS_SECTIONS_LINE_MAX];

    snprintf(text, sizeof(text), "%s", value);
    reader->ok = torus_sections_set(reader, key, text);
    return 1;
}

bool torus_sections_read(torus_sections_t *sections, FILE *stream,
                         torus_fabric_error_t *error)
{
    torus_sections_reader_t reader = {.stream   = stream,
                                      .sections = sections,
                                      .error    = error,
                                      .ok       = true};
    int bad_line;

    *sections       = (torus_sections_t){0};
    sections->nodes = calloc(TORUS_MAX_NODES, sizeof(*sections->nodes));
    if (sections->nodes == NULL) {
        return torus_fabric_fail(error, 0, "out of memory");
    }

    bad_line = ini_parse_stream(torus_sections_next_line, &reader,
                                torus_sections_on_key, &reader);
    if (ferror(stream)) {
        return torus_fabric_fail(error, 0, "%m");
    } else if (bad_line != 0) {
        return torus_fabric_fail(error, bad_line,
                                 "expected 'key = value' or a [section]");
    }

    return reader.ok;
}

static void torus_section_cleanup(torus_section_t *section)
{
    unsigned key;

    for (key = 0; key < TORUS_KEY_COUNT; ++key) {
        free(section->values[key].text);
    }
}

void torus_sections_cleanup(torus_sections_t *sections)
{
    unsigned i;

    torus_section_cleanup(&sections->fabric);
    for (i = 0; i < sections->count; ++i) {
        torus_section_cleanup(&sections->nodes[i]);
    }

    free(sections->nodes);
}
