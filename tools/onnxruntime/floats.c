/* Arithmetic on floats. All terms of a step work on one piece while it is in the first-level cache. */
#include "loops.h"

enum { PIECE = 256, BLOCK_ELEMENTS = 64 * PIECE };

/* The slots of a piece: the step's three tensors, then each term's result and number. */
enum { RESULTS = EP_VIEWS, NUMBERS = RESULTS + EP_MOST_TERMS, SLOTS = NUMBERS + EP_MOST_TERMS };

typedef struct program {
    const ep_term *terms[EP_MOST_TERMS];
    int slots[EP_MOST_TERMS][2];
    int count;
    bool has_second;
} program;

static bool is_dense(const ep_block *part, int view) {
    return (part->steps[view] == sizeof(float) || part->columns == 1) &&
           (part->rows == 1 || part->row_strides[view] == part->columns * (int64_t)sizeof(float));
}

EP_WIDE static void gather(const ep_block *part, int view, float *to) {
    const int64_t columns = part->columns, step = part->steps[view] / (int64_t)sizeof(float);
    for (int64_t row = 0; row < part->rows; row++, to += columns) {
        const float *from = (const float *)(part->data[view] + row * part->row_strides[view]), first = *from;
        for (int64_t i = 0; step == 0 && i < columns; i++)
            to[i] = first;
        for (int64_t i = 0; step == 1 && i < columns; i++)
            to[i] = from[i];
        for (int64_t i = 0; step > 1 && i < columns; i++)
            to[i] = from[i * step];
    }
}

/* The result is dense, since the blocks follow its memory. */
static void run_piece(const program *self, const ep_block *piece, float room[SLOTS][PIECE], float **slots) {
    slots[RESULTS + self->count - 1] = (float *)piece->data[EP_Y];
    for (int view = EP_A; view <= EP_A + self->has_second; view++) {
        slots[view] = is_dense(piece, view) ? (float *)piece->data[view] : room[view];
        if (slots[view] == room[view])
            gather(piece, view, room[view]);
    }
    for (int i = 0; i < self->count; i++) {
        const ep_formula_use *formula = &self->terms[i]->formula;
        const float *const in[] = {slots[self->slots[i][0]], slots[self->slots[i][1]]};
        formula->apply(in, formula->alpha, formula->beta, slots[RESULTS + i],
                       (int)(piece->rows * piece->columns));
    }
}

EP_WIDE static void run_block(const ep_block *part, const void *detail) {
    const program *self = detail;
    _Alignas(64) float room[SLOTS][PIECE];
    float *slots[SLOTS];
    for (int i = 0; i < SLOTS; i++)
        slots[i] = room[i];
    for (int i = 0; i < self->count; i++)
        for (int j = 0; j < PIECE; j++)
            room[NUMBERS + i][j] = self->terms[i]->number;
    const int64_t rows = part->columns < PIECE ? PIECE / part->columns : 1;
    ep_block piece = *part;
    for (int64_t row = 0; row < part->rows; row += rows)
        for (int64_t column = 0; column < part->columns; column += PIECE) {
            piece.rows = part->rows - row < rows ? part->rows - row : rows;
            piece.columns = part->columns - column < PIECE ? part->columns - column : PIECE;
            for (int i = 0; i < EP_VIEWS; i++)
                piece.data[i] = part->data[i] + row * part->row_strides[i] + column * part->steps[i];
            run_piece(self, &piece, room, slots);
        }
}

static int slot_of(const program *self, const ep_step *step, int value) {
    for (int i = 0; i < self->count; i++)
        if (self->terms[i]->result == value)
            return RESULTS + i;
    return value == NONE ? NUMBERS + self->count : value == step->a.value ? EP_A : EP_B;
}

OrtStatus *ep_run_floats(const ep_tensors *tensors, const lw_context *context, const ep_step *step) {
    program code = {.has_second = step->b.value != NONE};
    for (const ep_term *term = step->terms; term; term = term->next) {
        for (int i = 0; i < 2; i++)
            code.slots[code.count][i] = slot_of(&code, step, term->inputs[i]);
        code.terms[code.count++] = term;
    }
    ep_sweep self = {{ep_view_of(tensors, step->y.value), ep_view_of(tensors, step->a.value),
                      ep_view_of(tensors, code.has_second ? step->b.value : step->a.value)},
                     .run = run_block,
                     .detail = &code};
    ep_cut_sweep(&self, BLOCK_ELEMENTS);
    return ep_run_sweep(context, &self);
}
