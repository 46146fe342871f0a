/* CSV files, through the whole of `lanewise plan`. The table that it prints must pass its own check. */
#include "tests/dispatch/fuzz/shell.h"

static void run_plan(char *flag) {
    char *words[] = {"a.csv", flag, NULL};
    const arguments given = parse_arguments(&plan_command, 2, words);
    plan_command.run(&given);
}

static void plan(void) {
    run_plan("--effort=1");
}

static void check_plan(void) {
    run_plan("--check");
}

void fuzz_one(source *input) {
    source printed;
    run_on_file(check_plan, *input, NULL);
    /* The check takes offsets as results, and so refuses what only fixed ones may do. */
    const char *text = memcpy(fresh(input->left + 1, 0), input->next, input->left);
    if (run_on_file(plan, *input, &printed) && !strcasestr(text, "offset") && !strchr(text, '"'))
        REQUIRE(run_on_file(check_plan, printed, NULL) || strstr(error.message, "columns, but the limit"));
}

void make_seeds(void) {
    static const char *const seeds[] = {
        "id,lower,upper,size\na,0,3,4\nb,3,9,4\nc,0,9,8\nd,2,5,3\n",
        "\xef\xbb\xbfTitle\r\n\r\nID;Lower;Upper;Size;note\r\n\"a \"\"b\"\"\";0;2;1.048.576;\"x\r\ny\"\r\n",
        "id\tlower\tupper\tsize\talignment\rx\t-1\t+2\t1,5E+1\t64\ry\t1\t4\t1\xc2\xa0"
        "000\t\r",
        "id,lower,upper,size,offset,memory,alias_of\na,0,2,16,32,SRAM,\nb,1,3,8,,SRAM,a\nc,0,1,\"1,024\",0,,"
        "\n",
        "id,lower,upper,size,offset\na,0,2,16.00,0\nb,1,3,8,16\nTotal,0,3,24,24\n",
        "id,lower,upper,size,alignment,alias_of\na,-9223372036854775807,9223372036854775807,1,2147483648,b\n"
        "b,0,1,140737488355328,1,\n",
    };
    for (size_t i = 0; i < LENGTH(seeds); i++)
        add_seed(seeds[i], strlen(seeds[i]));
}
