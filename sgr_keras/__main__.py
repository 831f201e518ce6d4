from sgr_keras.cli.main import main

main()
