/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_report.h"

#include <ucs/vfs/base/vfs_obj.h>

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* Holds every counter at its largest. */
#define UCT_TORUS_REPORT_MAX 512


static void uct_torus_report_format(uct_torus_iface_t *iface,
                                    ucs_string_buffer_t *line)
{
    const uct_torus_counters_t *counters = &iface->counters;

    ucs_string_buffer_appendf(line, "torus: pid=%d device=%s", getpid(),
                              iface->device->name);
    iface->device->describe(iface, line);
    ucs_string_buffer_appendf(line,
                              " tx_messages=%" PRIu64 " tx_bytes=%" PRIu64
                              " rx_messages=%" PRIu64 " rx_bytes=%" PRIu64
                              " direct_bytes=%" PRIu64 "\n",
                              counters->tx_messages, counters->tx_bytes,
                              counters->rx_messages, counters->rx_bytes,
                              counters->direct_bytes);
}

void uct_torus_report_write(uct_torus_iface_t *iface)
{
    UCS_STRING_BUFFER_ONSTACK(line, UCT_TORUS_REPORT_MAX);
    int fd;

    if (iface->report[0] == '\0') {
        return;
    }

    /* One write to the end of the file, so that ranks' lines never mix */
    uct_torus_report_format(iface, &line);
    fd = (strcmp(iface->report, "stderr") == 0)
                 ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)
                 : open(iface->report,
                        O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if ((fd < 0) || (write(fd, ucs_string_buffer_cstr(&line),
                           ucs_string_buffer_length(&line)) < 0)) {
        ucs_warn("UCX_TORUS_REPORT=%s: %m", iface->report);
    }

    if (fd >= 0) {
        close(fd);
    }
}

static void uct_torus_report_show(void *obj, ucs_string_buffer_t *text,
                                  void *arg, uint64_t unused)
{
    uct_torus_iface_t *iface = obj;

    uct_torus_iface_lock(iface);
    uct_torus_report_format(iface, text);
    uct_torus_iface_unlock(iface);
}

void uct_torus_iface_vfs_refresh(uct_iface_h tl_iface)
{
    ucs_vfs_obj_add_ro_file(tl_iface, uct_torus_report_show, NULL, 0,
                            "counters");
}
