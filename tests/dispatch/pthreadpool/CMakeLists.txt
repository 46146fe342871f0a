if(TARGET lanewise::pthreadpool)
  lanewise_add_criterion_test(pthreadpool pool.c)
  target_link_libraries(test_pthreadpool PRIVATE lanewise::pthreadpool)
endif()
