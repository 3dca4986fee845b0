/* Rows are processed LANES at a time and transposed, so that every loop vectorizes. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "categorical.h"

#define LANES 64
#define FOR_EACH_LANE(i) for (int i = 0; i < LANES; i++)
#define MASKED_LOGIT -1e30f
#define MIN_LOG_PROB -40.0f /* a choice this far below the maximum logit has probability 0 */

#if defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__) && defined(__GLIBC__)
#define VECTORIZED __attribute__((flatten, target_clones("avx512f", "avx2", "default")))
#else
#define VECTORIZED
#endif

typedef float Lanes[LANES];
typedef union {
    float value;
    int32_t bits;
} Word;

/* Written with ?:, this becomes a branch that stops GCC from vectorizing. */
static inline float mask_value(int condition, float value) {
    Word word = {value};
    word.bits &= -condition;
    return word.value;
}

/* e^x for x in [MIN_LOG_PROB, 0]: a power of two times a Taylor series. libm's is scalar. */
static inline float compute_exp(float x) {
    int32_t power = (int32_t)(x * 1.44269504f - 0.5f);
    float r = x - (float)power * 0.693359375f + (float)power * 2.12194440e-4f;
    float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720));
    Word scale;
    scale.bits = (power + 127) << 23;
    return scale.value * (1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * tail))));
}

/* ln x for x >= 1: the exponent, plus 2 atanh((m - 1) / (m + 1)) of the mantissa m. */
static inline float compute_log(float x) {
    Word m;
    m.value = x;
    int32_t power = (m.bits - 0x3f3504f3) >> 23; /* leaves m within a factor of sqrt 2 of 1 */
    m.bits -= power << 23;
    float s = (m.value - 1) / (m.value + 1), q = s * s;
    return (float)power * 0.693147181f + 2 * s * (1 + q * (1.0f / 3 + q * (0.2f + q * (1.0f / 7))));
}

/* A block's scratch memory: the log-probability and probability of each choice. */
typedef struct {
    int64_t first_row;
    int row_count;
    Lanes *log_p, *p;
} Block;

static inline void load_logits(const Categorical *c, Block b) {
    int choice_count = c->choice_count;
    for (int i = 0; i < LANES; i++) {
        int64_t row = b.first_row + (i < b.row_count ? i : 0);
        const float *logits = c->logits + row * c->stride;
        const uint8_t *mask = c->mask + row * choice_count;
        for (int k = 0; k < choice_count; k++) {
            b.log_p[k][i] = logits[k];
            b.p[k][i] = mask[k];
        }
    }
    for (int k = 0; k < choice_count; k++)
        FOR_EACH_LANE(i) b.log_p[k][i] += (1 - b.p[k][i]) * MASKED_LOGIT;
}

/* Converts one head's logits to log-probabilities. Masked choices get a probability of 0. */
static inline void compute_softmax(Lanes *restrict log_p, Lanes *restrict p, int size,
                                   Lanes entropy) {
    Lanes max_logit, total, log_total;
    FOR_EACH_LANE(i) max_logit[i] = MASKED_LOGIT, total[i] = entropy[i] = 0;
    for (int k = 0; k < size; k++)
        FOR_EACH_LANE(i) max_logit[i] = log_p[k][i] > max_logit[i] ? log_p[k][i] : max_logit[i];
    for (int k = 0; k < size; k++)
        FOR_EACH_LANE(i) {
            float x = log_p[k][i] - max_logit[i];
            log_p[k][i] = x < MIN_LOG_PROB ? MIN_LOG_PROB : x;
        }
    for (int k = 0; k < size; k++)
        FOR_EACH_LANE(i) {
            p[k][i] = mask_value(log_p[k][i] > MIN_LOG_PROB, compute_exp(log_p[k][i]));
            total[i] += p[k][i];
        }
    FOR_EACH_LANE(i) log_total[i] = compute_log(total[i]), total[i] = 1 / total[i];
    for (int k = 0; k < size; k++)
        FOR_EACH_LANE(i) {
            p[k][i] *= total[i];
            log_p[k][i] -= log_total[i];
            entropy[i] -= p[k][i] * log_p[k][i];
        }
}

/* Inverse CDF: the last unmasked choice whose preceding probabilities sum to at most the noise. */
static inline void sample_choice(Lanes *p, int size, const Lanes noise, int32_t *action) {
    Lanes cumulative = {0};
    for (int k = 0; k < size; k++)
        FOR_EACH_LANE(i) {
            action[i] = ((p[k][i] > 0) & (cumulative[i] <= noise[i])) ? k : action[i];
            cumulative[i] += p[k][i];
        }
}

VECTORIZED static void forward_block(const Categorical *c, Block b, const float *noise,
                                     int32_t *actions, float *log_prob, float *entropy) {
    Lanes joint = {0}, total_entropy = {0}, head_entropy, head_noise = {0};
    int head_count = c->head_count;
    actions += b.first_row * head_count;
    load_logits(c, b);
    for (int h = 0; h < head_count; h++) {
        int32_t action[LANES] = {0}, size = c->head_sizes[h];
        compute_softmax(b.log_p, b.p, size, head_entropy);
        if (noise) {
            memcpy(head_noise, noise + h * c->row_count + b.first_row, b.row_count * sizeof(float));
            sample_choice(b.p, size, head_noise, action);
            for (int i = 0; i < b.row_count; i++) actions[i * head_count + h] = action[i];
        } else {
            for (int i = 0; i < b.row_count; i++) action[i] = actions[i * head_count + h];
        }
        for (int k = 0; k < size; k++)
            FOR_EACH_LANE(i) joint[i] += action[i] == k ? b.log_p[k][i] : 0;
        FOR_EACH_LANE(i) total_entropy[i] += head_entropy[i];
        b.log_p += size, b.p += size;
    }
    memcpy(log_prob + b.first_row, joint, b.row_count * sizeof(float));
    memcpy(entropy + b.first_row, total_entropy, b.row_count * sizeof(float));
}

/* d log p(a) / d logit_k = [k = a] - p_k, and d H / d logit_k = -p_k (log p_k + H). */
VECTORIZED static void backward_block(const Categorical *c, Block b, const int32_t *actions,
                                      const float *d_log_prob, const float *d_entropy,
                                      float *d_logits) {
    Lanes block_d_log_prob = {0}, block_d_entropy = {0}, entropy, *log_p = b.log_p, *p = b.p;
    int head_count = c->head_count, choice_count = c->choice_count;
    memcpy(block_d_log_prob, d_log_prob + b.first_row, b.row_count * sizeof(float));
    memcpy(block_d_entropy, d_entropy + b.first_row, b.row_count * sizeof(float));
    load_logits(c, b);
    for (int h = 0; h < head_count; h++) {
        int32_t action[LANES] = {0}, size = c->head_sizes[h];
        for (int i = 0; i < b.row_count; i++)
            action[i] = actions[(b.first_row + i) * head_count + h];
        compute_softmax(log_p, p, size, entropy);
        for (int k = 0; k < size; k++)
            FOR_EACH_LANE(i) {
                float selected = action[i] == k ? block_d_log_prob[i] : 0;
                p[k][i] = selected - p[k][i] * block_d_log_prob[i] -
                          p[k][i] * (log_p[k][i] + entropy[i]) * block_d_entropy[i];
            }
        log_p += size, p += size;
    }
    for (int i = 0; i < b.row_count; i++) {
        float *row = d_logits + (b.first_row + i) * c->stride;
        for (int k = 0; k < c->stride; k++) row[k] = k < choice_count ? b.p[k][i] : 0;
    }
}

#ifdef _OPENMP
#define PARALLEL_FOR _Pragma("omp parallel for num_threads(thread_count) reduction(| : has_failed)")
#else
#define PARALLEL_FOR
#endif

/* Runs `statement` for each Block `b`. Each thread has a range of blocks and its own scratch. */
#define FOR_EACH_BLOCK(statement)                                                                  \
    int has_failed = 0, thread_count = c->thread_count, thread_index;                              \
    int64_t block_count = (c->row_count + LANES - 1) / LANES;                                      \
    PARALLEL_FOR for (thread_index = 0; thread_index < thread_count; thread_index++) {             \
        char *scratch = malloc((2 * c->choice_count + 1) * sizeof(Lanes));                         \
        Lanes *aligned = (Lanes *)(((uintptr_t)scratch + 63) & ~(uintptr_t)63);                    \
        int64_t end = scratch ? block_count * (thread_index + 1) / thread_count : 0;               \
        for (int64_t block_index = block_count * thread_index / thread_count; block_index < end;   \
             block_index++) {                                                                      \
            int64_t remaining = c->row_count - block_index * LANES;                                \
            Block b = {block_index * LANES, remaining < LANES ? (int)remaining : LANES, aligned,   \
                       aligned + c->choice_count};                                                 \
            statement;                                                                             \
        }                                                                                          \
        has_failed |= !scratch;                                                                    \
        free(scratch);                                                                             \
    }                                                                                              \
    return has_failed

int categorical_forward(const Categorical *c, const float *noise, int32_t *actions, float *log_prob,
                        float *entropy) {
    FOR_EACH_BLOCK(forward_block(c, b, noise, actions, log_prob, entropy));
}

int categorical_backward(const Categorical *c, const int32_t *actions, const float *d_log_prob,
                         const float *d_entropy, float *d_logits) {
    FOR_EACH_BLOCK(backward_block(c, b, actions, d_log_prob, d_entropy, d_logits));
}
