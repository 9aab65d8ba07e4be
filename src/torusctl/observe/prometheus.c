/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* A sample in Prometheus's text format. It works out rates by itself. */

#include "sample.h"

#include <string.h>


typedef struct {
    const char *table;
    const char *key;
    const char *name; /* A counter's ends in _total */
    const char *help;
} torusctl_metric_t;


static const torusctl_metric_t torusctl_metrics[] = {
        {"ports", "state", "port_up", "Whether the port's cable works"},
        {"ports", "tx_bytes", "port_sent_bytes_total", "Bytes sent"},
        {"ports", "rx_bytes", "port_received_bytes_total", "Bytes received"},
        {"ports", "drops", "port_dropped_packets_total", "Packets dropped"},
        {"jobs", "ranks", "job_ranks", "Processes that have the fabric open"},
        {"jobs", "tx_bytes", "job_sent_bytes_total", "Payload sent"},
        {"jobs", "rx_bytes", "job_received_bytes_total", "Payload received"},
        {"jobs", "resent_bytes", "job_resent_bytes_total", "Bytes sent again"},
        {"jobs", "paths", "job_paths", "Paths to the job's peers"},
        {"jobs", "live_paths", "job_live_paths", "Those that answer"}};


static void torusctl_metric_print_labels(const json_t *row)
{
    static const char *const keys[] = {"node", "port", "interface",
                                       "to",   "job",  "program"};
    char separator                  = '{';
    const char *c;
    size_t i;

    for (i = 0; i < TORUSCTL_ARRAY_SIZE(keys); ++i) {
        c = torusctl_json_text(row, keys[i]);
        if (*c == '\0') {
            continue;
        }

        /* Prometheus keeps the label "job" for itself. */
        printf("%c%s=\"", separator,
               strcmp(keys[i], "job") ? keys[i] : "job_id");
        for (; *c != '\0'; ++c) {
            printf("%s%c", strchr("\\\"", *c) ? "\\" : "", *c);
        }

        putchar('"');
        separator = ',';
    }

    fputs((separator == ',') ? "}" : "", stdout);
}

void torusctl_sample_print_metrics(const json_t *sample)
{
    const torusctl_metric_t *metric;
    const json_t *row, *value;
    size_t i;

    for (i = 0; i < TORUSCTL_ARRAY_SIZE(torusctl_metrics); ++i) {
        metric = &torusctl_metrics[i];
        printf("# HELP torus_%s %s.\n# TYPE torus_%s %s\n", metric->name,
               metric->help, metric->name,
               strstr(metric->name, "_total") ? "counter" : "gauge");
        torusctl_json_for_each(row, json_object_get(sample, metric->table)) {
            value = json_object_get(row, metric->key);
            printf("torus_%s", metric->name);
            torusctl_metric_print_labels(row);
            printf(" %" JSON_INTEGER_FORMAT "\n",
                   json_is_string(value) ? torusctl_json_is(row, "state", "up")
                                         : json_integer_value(value));
        }
    }
}
