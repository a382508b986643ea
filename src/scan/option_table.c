#include "hssrecon/options.h"

#include "hssrecon/memory.h"

const char *const hss_priority_names[HSS_PRIORITY_COUNT] = {"urgent", "normal", "batch"};

static const char *const duplicates_names[HSS_DUPLICATES_COUNT] = {"refuse", "average", "first",
                                                                   "last"};
static const char *const centre_names[HSS_CENTRE_COUNT] = {"check", "header", "user", "peak"};
static const char *const trust_names[HSS_TRUST_COUNT] = {"check", "data"};

#define MEMBER(kind, member)                                                                       \
    .type = HSS_OPTION_##kind, .offset = offsetof(struct hss_options, member)
#define NAMES(names) .choices = (names), .choice_count = HSS_COUNT(names)
#define CHOICE(member, names) MEMBER(CHOICE, member), NAMES(names)
#define INTEGER(member, least, most) MEMBER(INTEGER, member), .minimum = (least), .maximum = (most)
#define REAL(member, least, most) MEMBER(REAL, member), .minimum = (least), .maximum = (most)

const struct hss_option hss_option_table[] = {
    {"method", "How missing samples are estimated", CHOICE(recon.method, hss_method_names)},
    {"priority", "More urgent jobs pass the others", CHOICE(priority, hss_priority_names)},
    {"label", "Free text that is shown with the job", MEMBER(TEXT, label)},
    {"seed", "Seeds the split, the learner and the retrospective mask",
     INTEGER(recon.seed, 0, UINT32_MAX)},
    {"groups", "The physical groups that samples are split by",
     CHOICE(recon.groups, hss_groups_names)},
    {"undersample", "Thins a fully sampled scan, and scores the result against it",
     MEMBER(UNDERSAMPLE, undersample), NAMES(hss_pattern_names), .minimum = 1, .maximum = 32},
    {"complex", "Also keep complex coil-combined images", MEMBER(BOOLEAN, complex_images)},
    {"kspace", "Also keep the completed k-space of every coil", MEMBER(BOOLEAN, kspace)},

    {"hdf5_group", "The HDF5 group that holds the scan; empty to find it",
     MEMBER(TEXT, hdf5_group)},
    {"whiten", "Whiten the coils where there is a noise scan", MEMBER(BOOLEAN, whiten)},
    {"duplicates", "What to do with a line that comes twice with every counter equal",
     CHOICE(duplicates, duplicates_names)},
    {"centre", "What places the centre of k-space: the header, idx.user[5] or the signal's peak",
     CHOICE(centre, centre_names)},
    {"trust", "Whether the data win where the header's counts and limits contradict them",
     CHOICE(trust, trust_names)},

    {"window", "paper, sake, aloha: the Hankel window's side; 0 for the method's own",
     INTEGER(recon.window, 0, 8)},
    {"updates", "paper: the most updates; 0 for 1000 under line groups, else 300",
     INTEGER(recon.updates, 0, 100000)},
    {"structural_rank", "paper: columns of the structural factor",
     INTEGER(recon.structural_rank, 1, 512)},
    {"innovation_rank", "paper: columns of the innovation factor",
     INTEGER(recon.innovation_rank, 1, 512)},
    {"train_steps", "paper: CG steps in training", INTEGER(recon.train_steps, 1, 256)},
    {"deploy_steps", "paper: CG steps in validation and deployment",
     INTEGER(recon.deploy_steps, 1, 10000)},
    {"check_every", "paper: updates between validation checks",
     INTEGER(recon.check_every, 1, 100000)},
    {"patience", "paper: checks without a gain before learning stops",
     INTEGER(recon.patience, 1, 100000)},
    {"lambda_hankel", "paper: weight of the Hankel penalty", REAL(recon.lambda_hankel, 1e-6, 1e6)},
    {"lambda_ridge", "paper: weight of the ridge", REAL(recon.lambda_ridge, 1e-9, 1e6)},
    {"alpha_max", "paper: the largest weight of the innovation subspace",
     REAL(recon.alpha_max, 0, 1)},
    {"validation_share", "paper: share of the groups kept for validation",
     REAL(recon.validation_share, 0.01, 0.9)},
    {"target_share", "paper: share of the other groups drawn as targets in each view",
     REAL(recon.target_share, 0.01, 0.9)},
    {"consistency_weight", "paper: weight of the two views' operator consistency",
     REAL(recon.consistency_weight, 0, 1e6)},
    {"learning_rate", "paper: AdamW's rate", REAL(recon.learning_rate, 0, 1)},
    {"weight_decay", "paper: AdamW's decay", REAL(recon.weight_decay, 0, 1)},
    {"gradient_clip", "paper: the largest norm of a gradient",
     REAL(recon.gradient_clip, 1e-9, 1e9)},
    {"rank", "sake, aloha: rank of the Hankel matrix; 0 for the method's own",
     INTEGER(recon.rank, 0, 4096)},
    {"rounds", "sake, aloha: rounds; 0 for the method's own", INTEGER(recon.rounds, 0, 100000)},
};

const size_t hss_option_count = HSS_COUNT(hss_option_table);

void hss_options_init(struct hss_options *options)
{
    *options = (struct hss_options){
        .recon = hss_recon_defaults,
        .priority = HSS_PRIORITY_NORMAL,
        .whiten = true,
    };
}
