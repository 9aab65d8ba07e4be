/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "sample.h"

#include <base/gauge.h>

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TORUSCTL_JOBS_LINK "/memfd:" TORUS_GAUGE_FILE " (deleted)"


/* Nodes of one fabric may share a machine, as they do in a lab. "path" is a
 * descriptor's entry in /proc. */
static bool torusctl_jobs_is_on_this_node(const char *path)
{
    int length = (int)(strstr(path, "/fd/") - path);
    struct stat ours, theirs;

    return !stat("/proc/self/ns/net", &ours) &&
           !stat(torusctl_text("%.*s/ns/net", length, path).text, &theirs) &&
           (ours.st_ino == theirs.st_ino);
}

/* It is read and not mapped, since the file is another process's to change. */
static bool torusctl_jobs_read_gauge(const char *path, torus_gauge_t *gauge,
                                     struct stat *file)
{
    char target[sizeof(TORUSCTL_JOBS_LINK) + 1] = "";
    bool found;
    int fd;

    if ((readlink(path, target, sizeof(target) - 1) < 0) ||
        (strcmp(target, TORUSCTL_JOBS_LINK) != 0)) {
        return false;
    }

    fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0) {
        return false;
    }

    found = !fstat(fd, file) &&
            (pread(fd, gauge, sizeof(*gauge), 0) == sizeof(*gauge)) &&
            (gauge->magic == TORUS_GAUGE_MAGIC);
    close(fd);
    return found;
}

static json_t *torusctl_jobs_describe(const torus_gauge_t *gauge, bool is_first)
{
    return json_pack(
            "{ss ss si sI sI sI sI sI}", "job",
            torusctl_printable(gauge->job, sizeof(gauge->job)).text, "program",
            torusctl_printable(gauge->program, sizeof(gauge->program)).text,
            "ranks", is_first, "tx_bytes", (json_int_t)gauge->tx_bytes,
            "rx_bytes", (json_int_t)gauge->rx_bytes, "resent_bytes",
            (json_int_t)gauge->resent_bytes, "paths", (json_int_t)gauge->paths,
            "live_paths", (json_int_t)gauge->live_paths);
}

json_t *torusctl_jobs_read(const torusctl_view_t *view)
{
    uint64_t fabric_id = view->emu ? torus_emu_id(view->emu)
                                   : view->node.record.membership.fabric_id;
    json_t *parts      = json_object();
    glob_t files       = {0};
    torus_gauge_t gauge;
    long pid, previous = 0;
    struct stat file;
    size_t i;

    /* A process may have several interfaces; its entries come together. */
    glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &files);
    for (i = 0; i < files.gl_pathc; ++i) {
        if (torusctl_jobs_read_gauge(files.gl_pathv[i], &gauge, &file) &&
            (gauge.fabric_id == fabric_id) &&
            torusctl_jobs_is_on_this_node(files.gl_pathv[i])) {
            pid = strtol(files.gl_pathv[i] + strlen("/proc/"), NULL, 10);
            json_object_set_new(
                    parts, torusctl_text("%ju", (uintmax_t)file.st_ino).text,
                    torusctl_jobs_describe(&gauge, pid != previous));
            previous = pid;
        }
    }

    globfree(&files);
    return parts;
}

void torusctl_jobs_add(json_t *jobs, json_t *part)
{
    json_t *job = torusctl_json_find(jobs, "job",
                                     torusctl_json_text(part, "job"));
    const char *key;
    json_t *sum;

    if (job == NULL) {
        json_array_append(jobs, part);
        return;
    }

    json_object_foreach(job, key, sum) {
        /* Unsigned, so that no figure of another user's can overflow it */
        json_integer_set(sum,
                         (json_int_t)((uint64_t)json_integer_value(sum) +
                                      json_integer_value(
                                              json_object_get(part, key))));
    }
}
