/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TORUSCTL_ERASE_LINE "\r\033[K"


static bool torusctl_progress_shown;


static bool torusctl_is_terminal(FILE *stream)
{
    return isatty(fileno(stream)) &&
           (strcmp(getenv("TERM") ?: "", "dumb") != 0);
}

torusctl_text_t torusctl_paint(torusctl_level_t level, const char *word,
                               int width)
{
    static const int colors[] = {[TORUSCTL_LEVEL_OK]    = 32,
                                 [TORUSCTL_LEVEL_NOTE]  = 33,
                                 [TORUSCTL_LEVEL_FAULT] = 31};

    if (!torusctl_is_terminal(stdout) || (*(getenv("NO_COLOR") ?: "") != 0)) {
        return torusctl_text("%-*s", width, word);
    }

    return torusctl_text("\033[%dm%-*s\033[m", colors[level], width, word);
}

static torusctl_text_t torusctl_scaled_text(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    unsigned i;

    for (i = 0; (value >= 999.5) && ((i + 1) < TORUSCTL_ARRAY_SIZE(prefixes));
         ++i) {
        value /= 1000;
    }

    return torusctl_text("%.3g %s%s", value, prefixes[i], unit);
}

torusctl_text_t torusctl_rate_text(double rate)
{
    return torusctl_scaled_text(8 * rate, "bit/s");
}

torusctl_text_t torusctl_bytes_text(double bytes)
{
    return torusctl_scaled_text(bytes, "B");
}

torusctl_text_t torusctl_printable(const char *text, size_t max)
{
    torusctl_text_t copy = torusctl_text("%.*s", (int)max, text);
    char *c;

    for (c = copy.text; *c != '\0'; ++c) {
        *c = ((*c >= ' ') && (*c <= '~')) ? *c : '?';
    }

    return copy;
}

void torusctl_progress(const char *format, ...)
{
    va_list args;

    if (torusctl_is_terminal(stderr)) {
        fflush(stdout);
        fputs(TORUSCTL_ERASE_LINE, stderr);
        va_start(args, format);
        vfprintf(stderr, format, args);
        va_end(args);
        torusctl_progress_shown = true;
    }
}

void torusctl_progress_end(void)
{
    if (torusctl_progress_shown) {
        fputs(TORUSCTL_ERASE_LINE, stderr);
        torusctl_progress_shown = false;
    }
}

void torusctl_json_print(const json_t *report)
{
    torusctl_progress_end();
    json_dumpf(report, stdout,
               JSON_REAL_PRECISION(6) |
                       (isatty(STDOUT_FILENO) ? JSON_INDENT(2) : JSON_COMPACT));
    putchar('\n');
    fflush(stdout);
}

const char *torusctl_json_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

double torusctl_json_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool torusctl_json_is(const json_t *object, const char *key, const char *text)
{
    return strcmp(torusctl_json_text(object, key), text) == 0;
}

json_t *torusctl_json_find(const json_t *array, const char *key,
                           const char *text)
{
    json_t *item;

    torusctl_json_for_each(item, array) {
        if (torusctl_json_is(item, key, text)) {
            break;
        }
    }

    return item;
}

void torusctl_findings_init(torusctl_findings_t *findings, bool json)
{
    *findings = (torusctl_findings_t){.list  = json_array(),
                                      .topic = "",
                                      .json  = json};
}

static json_t *torusctl_findings_say(const torusctl_findings_t *findings,
                                     const char *lead, const char *format,
                                     va_list args)
{
    json_t *text = json_vsprintf(format, args)
                           ?: json_string("(a message that is not UTF-8)");

    if (!findings->json) {
        torusctl_progress_end();
        printf("%s%s\n", lead, json_string_value(text));
        fflush(stdout);
    }

    return text;
}

void torusctl_finding(torusctl_findings_t *findings, torusctl_level_t level,
                      const char *format, ...)
{
    static const char *const words[] = {"ok", "note", "FAULT"};
    static const char *const names[] = {"ok", "note", "fault"};
    json_t *text;
    va_list args;

    va_start(args, format);
    text = torusctl_findings_say(findings,
                                 torusctl_paint(level, words[level], 7).text,
                                 format, args);
    va_end(args);

    findings->faults += level == TORUSCTL_LEVEL_FAULT;
    json_array_append_new(findings->list,
                          json_pack("{ss ss so s[]}", "level", names[level],
                                    "topic", findings->topic, "text", text,
                                    "details"));
}

void torusctl_finding_detail(torusctl_findings_t *findings, const char *format,
                             ...)
{
    json_t *last = json_array_get(findings->list,
                                  json_array_size(findings->list) - 1);
    va_list args;

    va_start(args, format);
    json_array_append_new(json_object_get(last, "details"),
                          torusctl_findings_say(findings, "         ", format,
                                                args));
    va_end(args);
}

int torusctl_findings_finish(torusctl_findings_t *findings, json_t *more)
{
    json_t *report = json_pack("{si so}", "faults", findings->faults,
                               "findings", findings->list);

    json_object_update(report, more);
    if (findings->json) {
        torusctl_json_print(report);
    }

    json_decref(report);
    json_decref(more);
    if ((findings->faults > 0) && !findings->json) {
        torusctl_error("%u fault%s", findings->faults,
                       (findings->faults == 1) ? "" : "s");
    }

    return (findings->faults > 0) ? TORUSCTL_EXIT_FAILED : TORUSCTL_EXIT_OK;
}
