/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_SAMPLE_H_
#define TORUSCTL_SAMPLE_H_

/*
 * The traffic of a torus over a short time, as the JSON of "torusctl status"
 * (docs/torusctl.md). status, top and draw all show one.
 */

#include "options.h"
#include "output.h"
#include "view.h"

/* Holds many of a job's ticks, and keeps nobody waiting. */
#define TORUSCTL_SAMPLE_SECONDS     0.25
#define TORUSCTL_SAMPLE_MIN_SECONDS 0.05
#define TORUSCTL_SAMPLE_MAX_SECONDS 60


/* Of the listed hosts, or else of what can be seen from here. Returns NULL
 * after saying why. Hosts that gave nothing are listed as "unanswered". */
json_t *torusctl_sample_take(const torusctl_options_t *options, double seconds);

/* Releases the sample. Returns the exit code: hosts that are missing fail. */
int torusctl_sample_finish(json_t *sample);

/* The value of --interval. */
double torusctl_sample_interval(void);

/* jobs.c: the fabric interfaces open on the torus, in the processes that we may
 * inspect, under keys that last as long as they do. */
json_t *torusctl_jobs_read(const torusctl_view_t *view);

/* Adds the numbers of a job's part to that job's entry in the array. */
void torusctl_jobs_add(json_t *jobs, json_t *part);

/* tables.c */
void torusctl_sample_print_title(const json_t *sample);

void torusctl_sample_print_ports(const json_t *sample, size_t max_rows);

void torusctl_sample_print_jobs(const json_t *sample);

/* prometheus.c */
void torusctl_sample_print_metrics(const json_t *sample);

/* picture.c: "key" names what colours the cables, such as "tx_rate". Returns
 * an exit code; without a stream it only checks that there can be a picture. */
int torusctl_sample_draw(const json_t *sample, const char *key, FILE *stream);

#endif
