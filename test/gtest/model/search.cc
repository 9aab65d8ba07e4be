/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * A depth-first search over all choices. Each run starts again from the set-up
 * and repeats the last one's choices, up to the last that has an alternative.
 * The threads are coroutines.
 */

#include "internal.h"

#include <ucontext.h>
#include <unordered_set>
#include <vector>

namespace {

struct choice {
    unsigned taken;
    unsigned count;
};

struct coroutine {
    ucontext_t context;
    bool running;
    char stack[65536];
};

const model_scenario_t *checked;
model_result_t result;
std::vector<choice> choices;
size_t depth;
std::unordered_set<uint64_t> visited;

coroutine coroutines[MODEL_MAX_THREADS];
ucontext_t scheduler;
unsigned current;
bool in_thread;
bool abandoned;

void run_thread()
{
    checked->threads[current]();
    coroutines[current].running = false;
}

void resume(unsigned thread)
{
    current   = thread;
    in_thread = true;
    swapcontext(&scheduler, &coroutines[thread].context);
    current   = 0;
    in_thread = false;
}

/* Runs it up to its first atomic operation. */
void launch(unsigned thread)
{
    coroutine &made = coroutines[thread];

    made.running = checked->threads[thread] != nullptr;
    if (made.running) {
        getcontext(&made.context);
        made.context.uc_stack = {made.stack, 0, sizeof(made.stack)};
        made.context.uc_link  = &scheduler;
        makecontext(&made.context, run_thread, 0);
        resume(thread);
    }
}

/* Returns whether all threads finished. */
bool run_threads()
{
    unsigned ready[MODEL_MAX_THREADS], count;

    while (!abandoned) {
        count = 0;
        for (unsigned thread = 0; thread < MODEL_MAX_THREADS; ++thread) {
            ready[count] = thread;
            count += coroutines[thread].running ? 1 : 0;
        }

        if (count == 0) {
            return true;
        }

        /* Past the choices that are being repeated, a state may be an old one
         */
        if ((depth == choices.size()) &&
            !visited.insert(model::fingerprint()).second) {
            break;
        }

        resume(ready[model::choose(count)]);
    }

    return false;
}

void run_once(const model_site_t *weakened)
{
    depth     = 0;
    abandoned = false;
    model::reset(weakened);
    checked->set_up();
    model::start();
    for (unsigned thread = 0; thread < MODEL_MAX_THREADS; ++thread) {
        launch(thread);
    }

    if (run_threads()) {
        ++result.endings;
        model::join();
        if (checked->finish != nullptr) {
            checked->finish();
        }
    }
}

} // namespace


void model::interleave()
{
    if (in_thread) {
        swapcontext(&coroutines[current].context, &scheduler);
    }
}

unsigned model::choose(unsigned count)
{
    if (count == 1) {
        return 0;
    }

    if (depth == choices.size()) {
        choices.push_back({0, count});
    }
    return choices[depth++].taken;
}

unsigned model_thread(void)
{
    return current;
}

void model_abandon(void)
{
    abandoned = true;
    model::interleave(); /* It is never resumed */
}

void model_require(bool condition, const char *promise)
{
    if (!condition) {
        result.violation = promise;
        model_abandon();
    }
}

model_result_t model_check(const model_scenario_t *scenario,
                           const model_site_t *weakened)
{
    checked = scenario;
    result  = {};
    choices.clear();
    visited.clear();
    do {
        run_once(weakened);
        while (!choices.empty() &&
               (++choices.back().taken == choices.back().count)) {
            choices.pop_back();
        }
    } while (!choices.empty() && (result.violation == nullptr));

    result.states = visited.size();
    return result;
}
