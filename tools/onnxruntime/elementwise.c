/* Running a chain. All its terms work on one piece of the tensors while that is in the first-level cache. */
#include "elementwise.h"

enum { PIECE_BYTES = 2048, PIECES_IN_BLOCK = 32 };

/* A row of so many elements is a piece by itself, which saves copying operands that repeat in every row. */
enum { LONG_ROW = 128 };

/* The slots of a piece: the step's result, its inputs, and then each term's result. */
enum { RESULTS = EP_MOST_VIEWS, SLOTS = RESULTS + EP_MOST_TERMS };

typedef struct chain {
    const ep_term *terms[EP_MOST_TERMS];
    uint8_t slots[EP_MOST_TERMS][EP_MOST_TERM_INPUTS];
    int term_count, view_count;
    int64_t widths[EP_MOST_VIEWS]; /* Of an element. */
    int64_t piece;                 /* The most elements in one. */
    atomic_bool *failed;
} chain;

/* The rows and columns of one view that a piece has. */
typedef struct patch {
    uint8_t *data;
    int64_t rows, columns, row_stride, step, width;
} patch;

static bool is_dense(const patch *part) {
    return (part->step == part->width || part->columns == 1) &&
           (part->rows == 1 || part->row_stride == part->columns * part->width);
}

EP_INLINE void gather_elements(const patch part, size_t width, uint8_t *restrict to) {
    for (int64_t row = 0; row < part.rows; row++, to += (size_t)part.columns * width) {
        const uint8_t *from = part.data + row * part.row_stride;
        uint64_t first = 0;
        memcpy(&first, from, width);
        if (part.step == 0)
            for (int64_t i = 0; i < part.columns; i++)
                memcpy(to + (size_t)i * width, &first, width);
        else if (part.step == (int64_t)width)
            memcpy(to, from, (size_t)part.columns * width);
        else
            for (int64_t i = 0; i < part.columns; i++)
                memcpy(to + (size_t)i * width, from + i * part.step, width);
    }
}

EP_WIDEST static void gather(const patch *part, uint8_t *to) {
    if (part->width == sizeof(int32_t))
        gather_elements(*part, sizeof(int32_t), to);
    else if (part->width == sizeof(int64_t))
        gather_elements(*part, sizeof(int64_t), to);
    else
        gather_elements(*part, 1, to);
}

static void scatter(const patch *part, const uint8_t *from) {
    const int64_t run = part->step == part->width ? part->columns : 1;
    for (int64_t row = 0; row < part->rows; row++)
        for (int64_t i = 0; i < part->columns; i += run, from += run * part->width)
            memcpy(part->data + row * part->row_stride + i * part->step, from, (size_t)(run * part->width));
}

static patch patch_at(const chain *self, const ep_block *block, int view, int64_t row, int64_t column,
                      int64_t rows, int64_t columns) {
    return (patch){block->data[view] + row * block->row_strides[view] + column * block->steps[view],
                   rows,
                   columns,
                   block->row_strides[view],
                   block->steps[view],
                   self->widths[view]};
}

static void run_terms(const chain *self, void *const *slots, int count) {
    for (int i = 0; i < self->term_count; i++) {
        const ep_formula_use *formula = &self->terms[i]->formula;
        const void *const in[] = {slots[self->slots[i][0]], slots[self->slots[i][1]],
                                  slots[self->slots[i][2]]};
        if (!formula->apply(in, formula->alpha, formula->beta,
                            slots[i + 1 < self->term_count ? RESULTS + i : EP_Y], count))
            *self->failed = true;
    }
}

static void run_block(const ep_block *block, const void *detail) {
    const chain *self = detail;
    _Alignas(64) uint8_t room[SLOTS][PIECE_BYTES];
    void *slots[SLOTS] = {0};
    const uint8_t *held[EP_MOST_VIEWS] = {0}; /* Where the elements in an input's room came from. */
    for (int i = 0; i < self->term_count; i++)
        slots[RESULTS + i] = room[self->view_count + i];
    const int64_t most_rows = block->columns < LONG_ROW ? self->piece / block->columns : 1;
    /* No piece is larger than an earlier one that starts at the same address, so the room can be kept. */
    for (int64_t row = 0; row < block->rows; row += most_rows)
        for (int64_t column = 0; column < block->columns; column += self->piece) {
            const int64_t rows = block->rows - row < most_rows ? block->rows - row : most_rows,
                          columns =
                              block->columns - column < self->piece ? block->columns - column : self->piece;
            for (int i = 0; i < self->view_count; i++) {
                const patch part = patch_at(self, block, i, row, column, rows, columns);
                slots[i] = is_dense(&part) ? part.data : room[i];
                if (i == EP_Y || slots[i] != room[i] || (held[i] == part.data && (!part.step || !column)))
                    continue;
                gather(&part, room[i]);
                held[i] = column ? NULL : part.data;
            }
            run_terms(self, slots, (int)(rows * columns));
            if (slots[EP_Y] == room[EP_Y]) {
                const patch result = patch_at(self, block, EP_Y, row, column, rows, columns);
                scatter(&result, room[EP_Y]);
            }
        }
}

static uint8_t slot_of(const chain *self, const ep_step *step, int value) {
    for (int i = 0; i < self->term_count; i++)
        if (self->terms[i]->result == value)
            return (uint8_t)(RESULTS + i);
    int entry = 0;
    while (step->values.at[entry] != value)
        entry++;
    return (uint8_t)(EP_A + entry);
}

static OrtStatus *run(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    const int inputs = step->values.first_result;
    atomic_bool failed = false;
    chain code = {.view_count = inputs + 1, .failed = &failed};
    int64_t widest = sizeof(float);
    for (const ep_term *term = step->detail; term; term = term->next) {
        for (int i = 0; i < term->formula.inputs; i++)
            code.slots[code.term_count][i] = slot_of(&code, step, term->inputs[i]);
        code.terms[code.term_count++] = term;
        widest = tensors->graph->values[term->result].dtype == LW_INT64 ? (int64_t)sizeof(int64_t) : widest;
    }
    ep_sweep sweep;
    sweep.count = code.view_count;
    sweep.run = run_block;
    sweep.detail = &code;
    for (int i = 0; i < sweep.count; i++) {
        ep_set_view(&sweep.views[i], tensors, step->values.at[i == EP_Y ? inputs : i - EP_A]);
        code.widths[i] = (int64_t)ep_dtype_bytes(sweep.views[i].dtype);
        widest = code.widths[i] > widest ? code.widths[i] : widest;
    }
    code.piece = PIECE_BYTES / widest;
    ep_cut_sweep(&sweep, code.piece * PIECES_IN_BLOCK);
    EP_TRY(ep_run_sweep(call->context, &sweep));
    return failed ? ep_fail(ORT_INVALID_ARGUMENT, "%s: an integer is divided by 0", step->name) : NULL;
}

static OrtStatus *infer(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    ep_shape *y = &shapes[step->values.at[step->values.first_result]], so_far;
    ep_copy_shape(y, ep_shape_at(tensors, step, 0));
    for (int i = 1; i < step->values.first_result; i++) {
        ep_copy_shape(&so_far, y);
        EP_TRY(ep_broadcast(step, &so_far, ep_shape_at(tensors, step, i), 0, y));
    }
    return NULL;
}

const ep_step_type ep_elementwise = {infer, .run = run, .folds = true};
