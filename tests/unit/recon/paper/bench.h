/* A seeded learner on a small plane, with two views drawn. */
#ifndef HSSRECON_TESTS_PAPER_BENCH_H
#define HSSRECON_TESTS_PAPER_BENCH_H

#include "recon/paper/learner.h"
#include "recon/split.h"
#include "unit/recon/blobs.h"

struct bench {
    struct hss_random random;
    struct hss_kspace kspace;
    struct hss_hankel shape;
    size_t positions, values;
    float complex *full, *measured; /* packed */
    struct hss_learner learner;
    double probability;
};

static inline void bench_make(struct bench *bench, struct hss_hankel shape, enum hss_groups groups,
                              uint64_t seed)
{
    struct hss_error error;
    *bench = (struct bench){
        .random = {seed},
        .kspace = blobs_make(shape.coils, shape.rows, shape.columns),
        .shape = shape,
        .positions = shape.rows * shape.columns,
        .values = hss_hankel_values(&shape),
        .full = cleared(hss_hankel_values(&shape), sizeof *bench->full),
        .measured = cleared(hss_hankel_values(&shape), sizeof *bench->measured),
    };
    hss_hankel_pack(&shape, bench->kspace.values, 0.25F, bench->full);
    thin_at_random(&bench->kspace, 0.5, &bench->random);
    hss_hankel_pack(&shape, bench->kspace.values, 0.25F, bench->measured);
    require_ok(hss_learner_alloc(&bench->learner, &bench->kspace, &shape, bench->measured,
                                 &hss_recon_defaults, &bench->random, &error));

    struct hss_split split;
    require_ok(hss_split_alloc(&split, &bench->kspace, groups, &error));
    for (size_t i = 0; i < HSS_VIEWS; i++) {
        struct hss_view *view = &bench->learner.views[i];
        struct hss_drawn drawn;
        require_ok(hss_split_draw(&split, &(struct hss_draw){.share = 0.25}, &bench->random,
                                  view->targets, &drawn, &error));
        for (size_t at = 0; at < bench->positions; at++)
            view->visible[at] = bench->kspace.mask[at] - view->targets[at];
        bench->probability = (double)drawn.groups / (double)drawn.candidates;
    }
    hss_split_free(&split);
}

static inline void bench_free(struct bench *bench)
{
    hss_learner_free(&bench->learner);
    hss_kspace_free(&bench->kspace);
    free(bench->measured);
    free(bench->full);
}

/* From zero filling, with the view's own W. */
static inline void bench_solve(struct bench *bench, size_t view_index, size_t steps)
{
    struct hss_error error;
    struct hss_view *view = &bench->learner.views[view_index];
    require_ok(hss_learner_predict(&bench->learner, view, &error));
    hss_solver_pose(&bench->learner.solver, view->subspace.matrix, view->visible);
    require_ok(hss_solver_run(&bench->learner.solver, steps, &error));
}

static inline float *random_floats(size_t count, struct hss_random *random)
{
    float *values = cleared(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = hss_random_normal(random);
    return values;
}

#endif
