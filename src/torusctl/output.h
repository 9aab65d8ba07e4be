/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_OUTPUT_H_
#define TORUSCTL_OUTPUT_H_

/*
 * How commands report. A report is built as JSON, and then printed either as
 * it is or for people, so that the two cannot disagree.
 */

#include "torusctl.h"

#include <jansson.h>

#define torusctl_json_for_each(_item, _array) \
    for (size_t _item##_index = 0; \
         ((_item) = json_array_get(_array, _item##_index)) != NULL; \
         ++_item##_index)


typedef enum {
    TORUSCTL_LEVEL_OK,
    TORUSCTL_LEVEL_NOTE,
    TORUSCTL_LEVEL_FAULT
} torusctl_level_t;


/* What a test has found so far. */
typedef struct {
    json_t *list;
    const char *topic; /* Of the findings to come */
    bool json;         /* Or else each is printed as it comes */
    unsigned faults;
} torusctl_findings_t;


/* Pads the word to the width, and colours it if stdout is a terminal. */
torusctl_text_t torusctl_paint(torusctl_level_t level, const char *word,
                               int width);

/* From bytes a second to "496 Mbit/s". */
torusctl_text_t torusctl_rate_text(double rate);

/* "1.25 GB" */
torusctl_text_t torusctl_bytes_text(double bytes);

/* Others' text, with '?' for all but printable ASCII. */
torusctl_text_t torusctl_printable(const char *text, size_t max);

/* A line on stderr that the next replaces, if that is a terminal. */
void torusctl_progress(const char *format, ...)
        __attribute__((format(printf, 1, 2)));

void torusctl_progress_end(void);

/* One line, unless stdout is a terminal. */
void torusctl_json_print(const json_t *report);

/* These give "" and 0 for a member that is not there. */
const char *torusctl_json_text(const json_t *object, const char *key);

double torusctl_json_number(const json_t *object, const char *key);

bool torusctl_json_is(const json_t *object, const char *key, const char *text);

/* The first object of an array that has this text under the key, or NULL. */
json_t *torusctl_json_find(const json_t *array, const char *key,
                           const char *text);

void torusctl_findings_init(torusctl_findings_t *findings, bool json);

void torusctl_finding(torusctl_findings_t *findings, torusctl_level_t level,
                      const char *format, ...)
        __attribute__((format(printf, 3, 4)));

/* Adds a line to the last finding. */
void torusctl_finding_detail(torusctl_findings_t *findings, const char *format,
                             ...) __attribute__((format(printf, 2, 3)));

/* Prints the JSON if that is wanted, with the members of "more", and releases
 * both. Returns the exit code. */
int torusctl_findings_finish(torusctl_findings_t *findings, json_t *more);

#endif
