# pygame.quit() frees the face behind each Font, and the Font is used after a new init().
# report: https://github.com/pygame-community/pygame-ce/pull/2255
# batch: 2
# python: 3.11
# requires: pygame-ce==2.3.0
# says: freed|closed
import pygame

def restart():
    pygame.font.quit()
    pygame.font.init()

pygame.font.init()
heading = pygame.font.Font(None, 32)
restart()
heading.render("Game over", True, "red")
