/* Masked categorical distributions: one for each head of each row.
 *
 * logits [row, stride] concatenates the heads' choices, mask [row, choice] marks the legal ones,
 * and actions [row, head] indexes within each head. Every head needs a legal choice.
 * Both functions return 0, or 1 if an allocation failed.
 */
typedef struct {
    int64_t row_count, stride;
    int32_t head_count, choice_count, thread_count;
    const int32_t *head_sizes;
    const float *logits;
    const uint8_t *mask;
} Categorical;

/* With noise [head, row] in [0, 1), samples the actions first; with NULL, reads them.
 * Writes each row's joint log-probability and entropy. */
int categorical_forward(const Categorical *, const float *noise, int32_t *actions,
                        float *log_prob, float *entropy);

/* Writes d_logits [row, stride] from the gradients of those two outputs. */
int categorical_backward(const Categorical *, const int32_t *actions, const float *d_log_prob,
                         const float *d_entropy, float *d_logits);
