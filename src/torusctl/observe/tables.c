/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* A sample, for people. */

#include "sample.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>


static torusctl_text_t torusctl_table_rate(const json_t *row, const char *key)
{
    return torusctl_rate_text(torusctl_json_number(row, key));
}

static torusctl_text_t torusctl_table_bytes(const json_t *row, const char *key)
{
    return torusctl_bytes_text(torusctl_json_number(row, key));
}

static int torusctl_table_width(const json_t *rows, const char *key,
                                const char *heading)
{
    size_t width = strlen(heading);
    const json_t *row;

    torusctl_json_for_each(row, rows) {
        width = MAX(width, strlen(torusctl_json_text(row, key)));
    }

    return (int)width;
}

void torusctl_sample_print_title(const json_t *sample)
{
    const char *self = torusctl_json_text(sample, "self");
    const char *wrap = torusctl_json_text(sample, "wrap");
    bool emulated    = json_is_true(json_object_get(sample, "emulated"));

    printf("%s%s %s%s torus (", self, (*self != '\0') ? " of the" : "The",
           emulated ? "emulated " : "", torusctl_json_text(sample, "dims"));
    for (; wrap != NULL; wrap = strchr(wrap + 1, ',')) {
        printf("%s%s", (*wrap == ',') ? ", " : "",
               (wrap[*wrap == ','] == 'y') ? "ring" : "line");
    }

    printf(")%s%s\n", emulated ? "" : ", network ",
           torusctl_json_text(sample, "network"));
}

/* Faults first, and then the busiest. */
static int torusctl_table_compare_ports(const void *left, const void *right)
{
    const json_t *a = *(const json_t *const *)left;
    const json_t *b = *(const json_t *const *)right;
    double lead     = torusctl_json_number(a, "tx_rate") -
                  torusctl_json_number(b, "tx_rate");

    return (torusctl_json_is(a, "state", "up") -
            torusctl_json_is(b, "state", "up"))
                   ?: ((lead < 0) - (lead > 0));
}

static void torusctl_table_print_port(const json_t *port, int interface_width)
{
    bool up = torusctl_json_is(port, "state", "up");

    printf("%-4s  ", torusctl_json_text(port, "port"));
    if (interface_width > 0) {
        printf("%-*s  ", interface_width,
               torusctl_json_text(port, "interface"));
    }

    fputs(torusctl_paint(up ? TORUSCTL_LEVEL_OK : TORUSCTL_LEVEL_FAULT,
                         torusctl_json_text(port, "state"), 10)
                  .text,
          stdout);
    if (interface_width > 0) {
        printf(" %5.0f", torusctl_json_number(port, "mtu"));
    }

    printf(" %12s %12s %8s %8s %7.0f  %s\n",
           torusctl_table_rate(port, "tx_rate").text,
           torusctl_table_rate(port, "rx_rate").text,
           torusctl_table_bytes(port, "tx_bytes").text,
           torusctl_table_bytes(port, "rx_bytes").text,
           torusctl_json_number(port, "drops"), torusctl_json_text(port, "to"));
}

void torusctl_sample_print_ports(const json_t *sample, size_t max_rows)
{
    const json_t *ports = json_object_get(sample, "ports");
    size_t i, count = json_array_size(ports);
    const json_t **rows = torusctl_alloc(count + 1, sizeof(json_t *));
    bool emulated       = json_is_true(json_object_get(sample, "emulated"));
    int node_width      = json_object_get(sample, "self")
                                  ? 0
                                  : (torusctl_table_width(ports, "node", "") + 2);
    int width           = emulated
                                  ? 0
                                  : torusctl_table_width(ports, "interface", "INTERFACE");

    for (i = 0; i < count; ++i) {
        rows[i] = json_array_get(ports, i);
    }

    if (count > max_rows) {
        qsort(rows, count, sizeof(json_t *), torusctl_table_compare_ports);
    }

    printf("\n%-*.*sPORT  %-*s%-*s %12s %12s %8s %8s %7s  TO\n", node_width,
           node_width, "NODE", emulated ? 0 : (width + 2),
           emulated ? "" : "INTERFACE", 10,
           emulated ? "STATE" : "STATE        MTU", "OUT", "IN", "SENT",
           "RECEIVED", "DROPS");
    for (i = 0; i < MIN(count, max_rows); ++i) {
        printf("%-*.*s", node_width, node_width,
               torusctl_json_text(rows[i], "node"));
        torusctl_table_print_port(rows[i], width);
    }

    if (count > max_rows) {
        printf("and %zu quieter ports\n", count - max_rows);
    }

    free(rows);
}

void torusctl_sample_print_jobs(const json_t *sample)
{
    const json_t *jobs = json_object_get(sample, "jobs"), *job;
    int job_width      = torusctl_table_width(jobs, "job", "JOB");
    int program_width  = torusctl_table_width(jobs, "program", "PROGRAM");
    double live, paths;

    if (json_array_size(jobs) == 0) {
        puts("\nNo job that you may inspect has the fabric open.");
        return;
    }

    printf("\n%-*s  %-*s  %5s %12s %12s %12s %8s  LIVE PATHS\n", job_width,
           "JOB", program_width, "PROGRAM", "RANKS", "OUT", "IN", "RESENDING",
           "RESENT");
    torusctl_json_for_each(job, jobs) {
        live  = torusctl_json_number(job, "live_paths");
        paths = torusctl_json_number(job, "paths");
        printf("%-*s  %-*s  %5.0f %12s %12s %12s %8s  %s\n", job_width,
               torusctl_json_text(job, "job"), program_width,
               torusctl_json_text(job, "program"),
               torusctl_json_number(job, "ranks"),
               torusctl_table_rate(job, "tx_rate").text,
               torusctl_table_rate(job, "rx_rate").text,
               torusctl_table_rate(job, "resent_rate").text,
               torusctl_table_bytes(job, "resent_bytes").text,
               torusctl_paint((live < paths) ? TORUSCTL_LEVEL_FAULT
                                             : TORUSCTL_LEVEL_OK,
                              torusctl_text("%.0f of %.0f", live, paths).text,
                              0)
                       .text);
    }
}
